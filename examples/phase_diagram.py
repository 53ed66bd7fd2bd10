"""A phase diagram of Lenia over `m` and `s` at a fixed `R`, from a run's table.

python examples/phase_diagram.py [ROLLOUTS]
"""

import sys

import matplotlib.pyplot as plt

import jaxplore as jx

mesh = jx.use_all_cores()
ranges = {"R": 13, "T": 10, "b": 1, "ring_count": 1, "m": (0.05, 0.5), "s": (0.005, 0.1)}
budget = int(sys.argv[1]) if sys.argv[1:] else 2000
run = jx.run(jx.RandomSearch(jx.Lenia(size=64, ranges=ranges), budget=budget, mesh=mesh))
table = run.table()
print(table.groupby("class")[["growth_centre", "growth_width", "mass"]].mean())

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
for name, rows in table.groupby("class"):
    left.scatter(rows["growth_centre"], rows["growth_width"], s=9, label=name)
left.set(xlabel="m, the centre of growth", ylabel="s, its width", title="Lenia at R = 13")
left.legend()
run.gallery("animal", count=9, title="Some of the animals", axes=right)
figure.savefig("phase-diagram.png")
