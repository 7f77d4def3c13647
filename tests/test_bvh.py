import numpy as np
import pytest

from ik_addon.core import IKError
from ik_addon.formats import bvh

TEXT = """HIERARCHY
ROOT Hips
{
OFFSET 0.0 1.5 0.0
CHANNELS 3 Xposition Yposition Zposition
JOINT Left Foot
{
OFFSET 0.0 -1.5 0.25
CHANNELS 1 Zrotation
End Site
{
OFFSET 0.0 1.0 0.0
}
}
}
MOTION
Frames: 3
Frame Time: 0.04
0.5 1.0 2.0 0.0
1.5 1.0 2.0 10.0
2.5 1.0 2.0 -20.0
"""


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace(".", ","),
        TEXT.replace("\n", "\n\n").replace(" ", "\t"),
        TEXT.replace("\n{\n", "{ ").replace("\n}", "}").replace("\nCH", " CH"),
        TEXT.replace("OFFSET", "offset").replace("rotation", "ROTATION").replace("MOTION", "Motion"),
        "Exported on Monday\n" + TEXT.replace("-", "\N{MINUS SIGN}").rstrip(),
    ],
)
def test_layout_case_and_decimal_commas_make_no_difference(text):
    clip = bvh.parse(text)
    assert [(joint.name, joint.parent, joint.offset, joint.end) for joint in clip.joints] == [
        ("Hips", -1, [0, 1.5, 0], []),
        ("Left_Foot", 0, [0, -1.5, 0.25], [0, 1, 0]),
    ]
    assert (clip.rate, clip.values[:, [0, 3]].tolist()) == (25, [[0.5, 0], [1.5, 10], [2.5, -20]])


def test_channels_that_a_joint_lacks_are_filled_in():
    text = TEXT.replace("3 Xposition Yposition Zposition", "3 Xposition Yscale Zposition")
    rows = bvh.tidy(bvh.parse(text)).splitlines()
    assert "CHANNELS 3 zrotation xrotation yrotation" in rows
    assert rows[-1] == "2.5 1.5 2.0 -20.0 0.0 0.0"


@pytest.mark.parametrize(
    ("step", "rate"), [(".0083333", 120), ("0.033367", 30000 / 1001), ("0.004167", 240), ("0.033", 1 / 0.033)]
)
def test_a_rounded_frame_time_gives_the_rate_that_was_meant(step, rate):
    assert bvh.parse(TEXT.replace("0.04", step)).rate == pytest.approx(rate, rel=1e-12)


def test_a_second_root_is_read():
    second = "ROOT Prop { OFFSET 0 0 0 CHANNELS 0 }\nMOTION"
    clip = bvh.parse(bvh.tidy(bvh.parse(TEXT.replace("MOTION", second))))
    assert [joint.parent for joint in clip.joints] == [-1, 0, -1]
    assert np.array_equal(clip.values[:, :4], bvh.parse(TEXT).values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-11], "line 21 has 2 values"),
        (TEXT.replace("Frames: 3", "Frames: 30"), "3 of 30 frames"),
        (TEXT.replace("10.0", "-1.#IND"), "line 20 has '-1.#IND'.*bone \"Left_Foot\" on frame 2"),
        (TEXT.replace("2.5", "1e39"), 'bone "Hips" on frame 3'),
        (TEXT.replace("0.04", "0"), "Frame Time"),
        (TEXT.replace("}\n}\n}", "}\n}"), "braces"),
        (TEXT.replace("CHANNELS 3", "CHANNELS 6"), 'CHANNELS of "Hips"'),
        (TEXT.replace("0.25", "nan"), 'OFFSET of "Left_Foot"'),
        (TEXT.replace("OFFSET 0.0 1.5 0.0", ""), '"Hips" has no OFFSET'),
        (TEXT[:60], "no MOTION"),
    ],
)
def test_damage_is_named(text, message):
    with pytest.raises(IKError, match=message):
        bvh.parse(text)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("shift_jis", ["センター", "左足"]),
        ("shift_jis", ["全ての親", "左つま先"]),
        ("cp1252", ["Hüfte", "Fuß"]),
        ("cp1252", ["Épaule", "Tête"]),
        ("cp1252", ["Cadera", "Muñeca"]),
        ("utf-8", ["Hüfte", "左足"]),
        ("utf-8", ["Côté", "Foot"]),
        ("utf-8-sig", ["Hüfte", "左足"]),
        ("utf-16", ["Hüfte", "左足"]),
    ],
)
@pytest.mark.parametrize("frames", [0, 5000])
def test_names_are_read_in_each_encoding(tmp_path, encoding, names, frames):
    written = TEXT.replace("Hips", names[0]).replace("Left Foot", names[1]) + "0.5 1.0 2.0 0.0\n" * frames
    (tmp_path / "clip.bvh").write_text(written, encoding=encoding)
    assert [joint.name for joint in bvh.load(tmp_path / "clip.bvh").joints] == names
