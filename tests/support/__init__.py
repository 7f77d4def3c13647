"""What the tests share. Nothing here measures with the code under test."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT.parent / "shared" / "data"


def data(name):
    """The path of a third-party sample. The test is skipped where there are none."""
    if not (DATA / name).exists():
        pytest.skip(f"needs the sample data in ../shared/data ({name})")
    return DATA / name
