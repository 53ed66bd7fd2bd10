"""An SBML model, the Brusselator: it rests or oscillates. It needs the extra `sbml`.

`jaxplore explore examples/brusselator.xml --factor 3 --duration 40` does much the same.
"""

from pathlib import Path

import jaxplore as jx
from jaxplore.systems import sbml

model = sbml.Model.read(Path(__file__).with_name("brusselator.xml"), duration=40)
run = jx.explore(model, jx.around(model.constants(), 3), budget=400)

table = run.table()
table["oscillates"] = [run.observation(id)["X"].tail(100).std() > 0.05 for id in table.index]
print(run, table.groupby("oscillates")[["feed", "conversion"]].median(), sep="\n")
run.gallery().savefig("brusselator.png")
