"""Run every benchmark on the devices that there are, and print a Markdown table."""

import argparse
import statistics
from functools import partial

import jax

from benchmarks import lenia, vae
from benchmarks.timing import rates, spread
from jaxplore import use_all_cores
from jaxplore.core.hardware import Hardware
from jaxplore.runs.machine import describe_devices

RACES = {
    "lenia": lenia.race,
    "vae-64": partial(vae.race, side=64, batch=128),
    "vae-256": partial(vae.race, side=256, batch=128),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--repeats", type=int, default=5, help="timed turns for each side")
    options = parser.parse_args()

    hardware = Hardware(use_all_cores())
    print(f"{describe_devices()}, JAX {jax.__version__}; medians of {options.repeats} (range)\n")
    print("| work | a second | jaxplore | plain twin | ratio | target |\n" + "|---" * 6 + "|")
    for name in options.only:
        race = RACES[name](hardware)
        fast, plain = rates(race, options.repeats)
        ratio = statistics.median(fast) / statistics.median(plain)
        verdict = f"{race.cpu_target}×, {'met' if ratio >= race.cpu_target else 'MISSED'}"
        cells = race.name, race.unit, spread(fast), spread(plain), f"{ratio:.1f}×"
        print("|", " | ".join([*cells, "none" if hardware.wide else verdict]), "|", flush=True)


if __name__ == "__main__":
    main()
