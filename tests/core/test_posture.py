"""A retarget that leaves a body leaning, off the floor, on its side or in pieces says so."""

from dataclasses import replace

import numpy as np
import pytest
from support import people
from support.kinematics import angle, heads, placing
from support.retargeting import WALK, retarget

from ik_addon.core import Pair, Reason
from ik_addon.examples import faller


def reasons_of(report):
    return set(report.outcome.reasons.tolist()) - {Reason.REACHED}


@pytest.mark.parametrize("source", [WALK, faller.fall()], ids=["a walk", "a fall"])
def test_a_sound_result_has_no_fault(source):
    pose, skin, _ = people.rigged(people.BUILDS["MMD: a pelvis beside the spine, a skirt, hair"]())
    assert retarget(pose, source, skin)[1].outcome.summary() == "reached"


def test_a_trunk_that_a_wrong_pair_bends_is_said_to_lean():
    pose, skin, _ = people.rigged(people.person())
    pairs = tuple(Pair(bone, "Shin.L") for bone in ("Waist", "Ribs", "Chest"))
    solved, report = retarget(pose, WALK, skin, pairs=pairs)
    lean = angle(np.mean(heads(solved, "Arm.L", "Arm.R"), axis=0) - heads(solved, "Hips"), [0, 0, 1])
    assert (report.outcome.reasons[lean > 32] == Reason.LEANING).all()
    assert (report.outcome.reasons[lean < 15] == Reason.REACHED).all()
    assert lean.max() > 32 > 15 > lean.min()


def test_a_hunched_character_is_not():
    rows = people.person(fingers=False)
    for row in (row for row in rows.values() if row[1][2] > 1.0):
        row[1] = np.add(row[1], (0, -0.7 * (row[1][2] - 1.0), 0))
    pose, skin, _ = people.rigged(rows)
    assert not reasons_of(retarget(pose, WALK, skin)[1])


def test_a_source_with_the_wrong_axis_up_is_said_to_lie_on_its_side():
    pose, skin, _ = people.rigged(people.person())
    report = retarget(pose, replace(WALK, to_world=placing((0, 1, 0), 90) @ WALK.to_world), skin)[1]
    assert reasons_of(report) == {Reason.LEANING}
    assert "--up" in report.outcome.notes[-1]


def test_a_body_that_stays_up_while_the_source_lies_down_is_off_the_floor():
    pose, skin, _ = people.rigged(people.person())
    solved, report = retarget(pose, faller.fall(), skin, pairs=(Pair("Hips"),))
    lowest = solved.heads()[..., 2].min(1)
    assert lowest.max() > 0.3
    assert (report.outcome.reasons[lowest > 0.3] != Reason.REACHED).all()
    assert any("floats" in note for note in report.outcome.notes)


def test_a_part_that_hangs_from_the_root_and_is_left_behind_is_pulled_apart():
    rows = {"Root": [None, (0, 0, 0)]} | people.person(fingers=False) | {"Buckle": ["Root", (0.09, -0.08, 0.06)]}
    rows["Hips"][0] = "Root"
    pose, skin, _ = people.rigged(rows)
    solved, report = retarget(pose, WALK, skin)
    assert Reason.PULLED_APART in reasons_of(report)
    assert report.outcome.missed.max() == pytest.approx(np.ptp(heads(solved, "Foot.L")[:, 1]), abs=0.4)
    assert '"Buckle" from "Foot.L"' in report.outcome.notes[-1]
