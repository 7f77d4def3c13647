"""Cut and damaged files give a result that can be used, or our own error."""

import random
import re

import numpy as np
import pytest
from support import ROOT
from support.c3d import as_c3d

from ik_addon.core import IKError, recipe, robot
from ik_addon.formats import bvh, gltf, markers, urdf

TRIALS = 500
NUMBERS = b"nan -inf 1e999 1e29 1e-320 0 -1 0.5 99999999999"
MARKS = '{} { } [] [[ " < & , ; = 骨 null true'.encode()
ODD = [*NUMBERS.split(), *MARKS.split(), b"", b"\n", b"\t", b"\0", b"\xff\xfe", b"9" * 5000]
BVH = """HIERARCHY
ROOT Hips { OFFSET 0 1 0 CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
JOINT Foot { OFFSET 0 -1 0 CHANNELS 1 Xrotation End Site { OFFSET 0 0 1 } } }
MOTION
Frames: 2
Frame Time: 0.04
0 1 0 0 0 0 10
1 1 0 0 5 0 20
"""
TRC = """PathFileType\t4\t(X/Y/Z)\tt.trc
DataRate\tNumFrames\tNumMarkers\tUnits
50\t3\t2\tmm
Frame#\tTime\tknee\t\t\ttoe\t\t
\t\tX1\tY1\tZ1\tX2\tY2\tZ2
1\t0.5\t1.5\t2\t3\t4\t5\t6
2\t0.52\t\t\t\t4\t5\t7
5\t0.58\t1\t2\t3\t4\t5\t8
"""
LEG = """<link name="{0}a"/><link name="{0}b"/>
<link name="{0}c"><visual><geometry><box size="1 1 1"/></geometry></visual></link>
<joint name="{0}1" type="continuous"><parent link="base"/><child link="{0}a"/><origin xyz="{0} 0 0"/></joint>
<joint name="{0}2" type="revolute"><parent link="{0}a"/><child link="{0}b"/><origin xyz="0 0.1 0"/><axis xyz="0 1 0"/>
<limit lower="-2" upper="2" velocity="3"/></joint>
<joint name="{0}3" type="continuous"><parent link="{0}b"/><child link="{0}c"/><origin xyz="0 0 -1" rpy="0 0.5 0"/>
<axis xyz="0 1 0"/></joint>
"""
URDF = f'<?xml version="1.0"?>\n<robot name="r"><link name="base"/>{LEG.format(1)}{LEG.format(-1)}</robot>'
GLTF = """{"nodes": [{"children": [1], "scale": [1, 1, 1]}, {}], "skins": [{"joints": [1]}],
"accessors": [{"count": 25, "min": [0], "max": [1]}], "animations": [{"samplers": [{"input": 0}]}]}"""


def damaged(whole, chance):
    """Cut short, or with a few bytes, words or lines lost, doubled or replaced."""
    if chance.random() < 0.1:
        return whole[: chance.randrange(len(whole))]
    for _ in range(chance.choice([1, 1, 2, 4])):
        spans = [
            each.span() for each in re.finditer(chance.choice([rb"[^\0]", rb"[\w.-]+", rb"[\d.-]+", rb".+\n"]), whole)
        ]
        start, end = chance.choice(spans or [(0, 0)])
        whole = whole[:start] + chance.choice([*ODD, 2 * whole[start:end], *(chance.randbytes(1),) * 5]) + whole[end:]
    return whole


def flipped(whole, chance):
    """With bytes changed in place, as a binary file survives."""
    changed = bytearray(whole)
    for _ in range(chance.choice([1, 2, 8])):
        changed[chance.choice([chance.randrange(24), 512 + chance.randrange(160), chance.randrange(len(whole))])] = (
            chance.choice([0, 127, 128, 255, chance.randrange(256)])
        )
    return bytes(changed[: chance.choice([None, None, chance.randrange(len(whole))])])


def use_bvh(path):
    clip = bvh.load(path)
    assert bvh.vertical(clip).axis[-1] in "xyz"
    assert np.isfinite(bvh.parse(bvh.tidy(clip)).values).all()


def use_markers(path):
    capture = markers.load(path)
    assert capture.points.shape[1:] == (len(capture.labels), 3)
    assert not np.isinf(capture.points).any()
    assert np.isfinite([capture.rate, capture.first_time]).all()


def use_urdf(path):
    assert np.isfinite(robot.assembled(*urdf.load(path)).standing.world_matrices()).all()


def use_recipe(path):
    stack = recipe.load(path)
    assert len(recipe.loads(recipe.dumps(stack)).entries) == len(stack.entries)


def use_gltf(path):
    assert 8 <= gltf.survey(path).rate <= 1000


@pytest.mark.parametrize(
    ("suffix", "sample", "damage", "use"),
    [
        ("bvh", BVH.encode, damaged, use_bvh),
        ("trc", TRC.encode, damaged, use_markers),
        ("c3d", lambda: as_c3d(np.ones((5, 3, 3))), flipped, use_markers),
        ("urdf", URDF.encode, damaged, use_urdf),
        ("toml", (ROOT / "docs" / "shoulder.toml").read_bytes, damaged, use_recipe),
        ("gltf", GLTF.encode, damaged, use_gltf),
    ],
    ids=["bvh", "trc", "c3d", "urdf", "recipe", "gltf"],
)
def test_damage_gives_a_result_or_our_own_error(tmp_path, suffix, sample, damage, use):
    path, whole, chance, refused = tmp_path / f"file.{suffix}", sample(), random.Random(suffix), []
    for trial in range(TRIALS):
        path.write_bytes(damage(whole, chance) if trial else whole)
        try:
            use(path)
        except IKError as error:
            assert trial, error
            refused.append(trial)
    assert len(refused) < TRIALS - 20
