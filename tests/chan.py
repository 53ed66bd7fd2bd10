"""Chan's own files, which are not part of this project."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "shared" / "lenia"


def chans(name):
    if not FOLDER.is_dir():
        pytest.skip("needs Chan's creature files in ../shared/lenia")
    return FOLDER / name
