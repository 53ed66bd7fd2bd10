"""Five creatures that hunts found."""

from pathlib import Path

from jaxplore.systems.lenia import read_creatures

FILE = Path(__file__).with_name("found.json")
FOUND = {creature.code: creature for creature in read_creatures(FILE)}
