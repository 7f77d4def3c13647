import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import data

from ik_addon.core import IKError
from ik_addon.core.outcome import Trace
from ik_addon.formats import angles, markers

TEXT = """PathFileType\t4\t(X/Y/Z)\tt.trc
DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits
50\t50\t3\t2\tcm
Frame#\tTime\tknee\t\t\ttoe\t\t
\t\tX1\tY1\tZ1\tX2\tY2\tZ2

1\t0.5\t1.5\t2\t3\t4\t5\t6
2\t0.52\t\t\t\t4\t5\t7
"""


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\t", ";").replace(".5", ",5").encode("utf-8-sig"),
        TEXT.replace("\t", ",").encode(),
    ],
)
def test_a_trc_reads_in_metres_with_z_up_however_it_was_saved(tmp_path, saved):
    (tmp_path / "t.TRC").write_bytes(saved)
    capture = markers.load(tmp_path / "t.TRC")
    assert (capture.labels, capture.rate, capture.first_time) == (["knee", "toe"], 50, 0.5)
    assert np.allclose(capture.points[:, 0], [[0.015, -0.03, 0.02], [np.nan] * 3], equal_nan=True)


@pytest.mark.parametrize(
    ("name", "shape", "missing"),
    [
        ("opensim_blank_gaps_mm.trc", (464, 40), 15005),
        ("opensim_nan_gaps_mm.trc", (5, 14), 5),
        ("opensim_exponent_m.trc", (5, 14), 0),
        ("opensim_wrong_frame_count_mm.trc", (73, 41), 0),
        ("pose2sim_balancing_m.trc", (100, 21), 0),
        ("opensim_walking.c3d", (806, 40), 10455),
        ("pyomeca_upper_limb.c3d", (580, 51), 305),
    ],
)
def test_files_from_other_software(name, shape, missing):
    points = markers.load(data(f"shoulder/variants/{name}")).points
    assert (points.shape[:2], np.isnan(points[..., 0]).sum()) == (shape, missing)
    assert 0.1 < np.nanmax(np.abs(points)) < 10


@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.text("\t\n 1,x-e", max_size=4))
def test_damage_gives_a_capture_or_our_own_error(start, length, inserted):
    with contextlib.suppress(IKError):
        assert markers.parse_trc(TEXT[:start] + inserted + TEXT[start + length :]).points.ndim == 3


def test_names_stay_text_in_a_table():
    traces = [Trace('=cmd(),"x"', "rad", np.array([np.pi]))]
    assert angles.as_csv(np.zeros(1), traces).splitlines()[0] == 'frame,time_s,"\'=cmd(),""x""_rad"'
    assert angles.as_mot(np.zeros(1), traces).splitlines()[-1] == "0.0\t180.0"
