"""One use of every constraint type on the example walker, in a scene that can be moved and scaled."""

from dataclasses import fields, is_dataclass, replace
from itertools import product

import numpy as np

from ik_addon import core
from ik_addon.core import Capsule, Curve, GroundChoice, HeightField, Keys, Scene, Target, settings
from ik_addon.examples import walker

from . import feet
from .kinematics import moved, placing

LURE, POLE = Target("Lure", offset=(0.0, 0.02, 0.0)), Target(offset=(1.5, 0.5, 1.2))
CHAIN = {"root": "Arm.L", "tip": "Hand.L", "target": LURE}
SAMPLES = {
    each.type_name: each
    for each in (
        core.FootPlant(max_drop=0.1, align=0.8),
        core.TwoBone("Hand.L", LURE, POLE, twist=Keys((0, 9), (0.0, 0.3)), softness=0.05, match_rotation=0.5),
        core.Contact("Hand.R", Target("Lure", offset=(-0.5, -0.4, 0.0))),
        core.Fabrik(**CHAIN, pole=POLE, magnet=0.3),
        core.Ccd(**CHAIN, obstacles=(Capsule(Target("Lure", offset=(0.0, 0.25, -0.05)), 0.05),), thickness=0.01),
        core.Jacobian(**CHAIN, prefer="rest", method="pseudoinverse"),
        core.Spline("Arm.L", "Hand.L", "Path", move_root=False),
        core.LookAt("Head", LURE),
        core.Aim("Forearm.L", LURE, up=POLE),
        core.Copy("Hand.L", LURE),
        core.Convert("Head", Target(bone="Shin.L"), to_channel="rotation_y"),
        core.Twist("Hand.L", "Arm.L"),
        core.VelocityLimit(1.0),
        core.Spring("Arm.L", gravity=0.5, colliders=(Capsule(Target(bone="Hips"), 0.27),)),
        core.Smooth(),
        core.Retarget("Other"),
        core.RootMotion("in_place", turns=True),
        core.Cycle(find=False, plant=False, starts="right"),
        core.Mirror(),
        core.Retime(length=0.5),
        core.HandPose("grip"),
        core.Gait(period=0.8),
        core.ServoLeg("Thigh.L", "Foot.L", Target(bone="Hips", offset=(0.15, -0.8, 0.1))),
        core.FullBody(
            free_root=True, goals=(core.Goal("Hand.L", LURE),), pins=(core.Pin("Foot.L"), core.Pin("Foot.R"))
        ),
    )
}
FRAMES = 31


def with_fingers(pose):
    """The walker with a thumb and two fingers on each hand."""
    bones = list(pose.skeleton.bones)
    for side, finger in product("LR", range(3)):
        hand = above = pose.skeleton.index(f"Hand.{side}")
        for joint in (1, 2):
            rest = placing(shift=(0, 0.02 * finger - 0.04, -0.03 * (joint + 2 * bool(finger)))) @ bones[hand].rest
            bones.append(core.Bone(f"Finger{finger}{joint}.{side}", above, rest, 0.03))
            above = len(bones) - 1
    whole = core.Pose.at_rest(replace(pose.skeleton, bones=tuple(bones)), len(pose))
    own = slice(len(pose.skeleton))
    whole.translation[:, own], whole.rotation[:, own] = pose.translation, pose.rotation
    return replace(whole, to_world=pose.to_world)


def staged(space=None, name=""):
    """The walking pose and its scene for a type, after a turn about Z, a uniform scale and a shift."""
    space = np.eye(4) if space is None else space
    pose = walker.walk(1.0, speed=1.1)
    pose = with_fingers(pose) if name == "hand_pose" else pose
    pose.rotation[:, pose.skeleton.index("Hand.L")] = [np.cos(0.4), 0, np.sin(0.4), 0]
    other = walker.walk(2.0)[9 : 9 + FRAMES]
    lure = pose.to_world @ np.array(
        [placing((1, 0, 0), 3 * n, shift=(0.4, -0.3, 1.2 + n / 200)) for n in range(FRAMES)]
    )
    along = np.linspace(0, 1, 50)
    path = moved(pose.to_world[:, None], np.column_stack([0.22 + 0.5 * along, -0.4 * along**2, 1.4 + 0 * along]))

    def height(x, y):
        x, y, _ = moved(np.linalg.inv(space), np.stack([x, y, 0 * x], -1)).T
        return feet.slope(x, y) * space[2, 2] + space[2, 3]

    scene = Scene(
        np.arange(float(FRAMES)),
        objects={("Lure", ""): space @ lure},
        grounds={GroundChoice(): HeightField(height)},
        rigs={"Other": replace(other, to_world=space @ other.to_world)},
        skin=None if name == "hand_pose" else feet.skin(pose.skeleton),
        curves={"Path": Curve(moved(space, path), np.tile(along, (FRAMES, 1)))},
    )
    return replace(pose, to_world=space @ pose.to_world), scene


def restaged(group, space):
    """Settings whose lengths and world points went through `space` too."""
    kinds = {setting.name: setting.kind for setting in settings.declared(type(group))}
    changes = {}
    for field in fields(group):
        value, kind = getattr(group, field.name), kinds[field.name]
        if isinstance(kind, settings.Length):
            changes[field.name] = value * space[2, 2]
        elif isinstance(value, Target) and not (value.object or value.bone):
            changes[field.name] = replace(value, offset=tuple(moved(space, value.offset)))
        elif isinstance(value, tuple) and value and is_dataclass(value[0]):
            changes[field.name] = tuple(restaged(item, space) for item in value)
    return replace(group, **changes)
