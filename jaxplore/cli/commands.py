"""What each command does. Each returns its exit status."""

import sys
from argparse import Namespace

from jaxplore.cli.exploring import Build, explore, require_script
from jaxplore.core.hardware import use_all_cores
from jaxplore.core.settings import JaxploreError
from jaxplore.report import films
from jaxplore.runs import discoveries, folder

run = resume = explore


def replay(options: Namespace, build: Build | None) -> int:
    if options.out.suffix.lower() != ".gif":
        raise JaxploreError(f"out must end in .gif, not {options.out.name!r}")
    if build is None:
        use_all_cores()  # for the same arithmetic as the run's
    record, saves = folder.read_saved(options.folder, options.last_good, with_state=False)
    require_script(record, build, options.folder)
    system = build(record.experiment).system if build else record.experiment.build_system()
    if remark := films.replay(system, saves, options.id, options.out, options.frames, options.size):
        print(f"note: {remark}", file=sys.stderr)
    print(f"discovery {options.id} written to {options.out}")
    return 0


def export(options: Namespace, build: Build | None) -> int:
    count = discoveries.export(options.folder, options.out, options.last_good)
    print(f"{count:,} discoveries written to {options.out}")
    return 0
