import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ik_addon.core import IKError
from ik_addon.formats.bvh import tidy

TEXT = """HIERARCHY
ROOT Hips
{
OFFSET 0.0 1.5 0.0
CHANNELS 3 Xposition Yposition Zposition
End Site
{
OFFSET 0.0 1.0 0.0
}
}
MOTION
Frames: 3
Frame Time: 0.04
0.5 1.0 2.0
1.5 1.0 2.0
2.5 1.0 2.0
"""


@pytest.mark.parametrize(
    "text", [TEXT, TEXT.replace(".", ","), TEXT.replace("\n", "\n\n").replace(" ", "\t"), TEXT.replace("\n{", " {")]
)
def test_layout_and_decimal_commas_make_no_difference(text):
    assert tidy(text) == TEXT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-5], "line 16 has 2 values"),
        (TEXT.replace("Frames: 3", "Frames: 30"), "3 of 30 frames"),
        (TEXT.replace("1.5 1.0", "1.5 x"), "line 15 has 'x'"),
        (TEXT.replace("0.04", "0"), "Frame Time"),
        (TEXT.replace("}\n}", "}"), "braces"),
        (TEXT[:60], "no MOTION"),
    ],
)
def test_damage_is_named(text, message):
    with pytest.raises(IKError, match=message):
        tidy(text)


@given(st.integers(0, len(TEXT)), st.integers(0, 30), st.text("{}\n 1e-x", max_size=4))
def test_any_damage_gives_a_file_or_our_own_error(start, length, inserted):
    with contextlib.suppress(IKError):
        assert tidy(TEXT[:start] + inserted + TEXT[start + length :]).startswith("HIERARCHY")
