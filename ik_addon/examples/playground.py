"""An arm to try the solvers on."""

from dataclasses import replace
from typing import Any

import bpy

from ..blender.scene.rig import build_rig, fill_armature
from ..blender.storage import helper, references, stored
from ..blender.storage.objects import new_object
from ..core import Ccd, Fabrik, IKError, Jacobian, Skeleton, Stack, Target, TwoBone

MARK = "ik_stack_playground"
TYPES: dict[str, Any] = {kind.type_name: kind for kind in (Fabrik, Ccd, Jacobian, TwoBone)}
LENGTH, START = 2.0, (1.0, 0.0, 1.1)


def build() -> Any:
    rig = build_rig(_skeleton(4))
    rig[MARK] = 4
    arrange(rig, 4, Fabrik.type_name)
    return rig


def arrange(rig: Any, links: int, solver: str, keep_target: bool = False) -> None:
    if MARK not in rig:
        raise IKError(f'"{rig.name}" is no playground arm. Add one from Add > IK Stack.')
    target = next(iter(references.followed_objects(rig, muted=True)), None) or new_object(
        rig, "Target", shape="SPHERE", size=0.1
    )
    if not keep_target:
        target.location = START
    if not keep_target or links != rig[MARK]:
        active = bpy.context.view_layer.objects.active
        helper.remove(rig)
        fill_armature(rig, _skeleton(links))
        bpy.context.view_layer.objects.active, rig[MARK] = active, links
    if solver == TwoBone.type_name:
        constraint = TwoBone("Tip", Target(target.name), root="Link1", middle=f"Link{links // 2 + 1}")
    else:
        constraint = TYPES[solver]("Link1", "Tip", Target(target.name), effector="head")
    stored.write_stack(rig, Stack.of(constraint))


def _skeleton(links: int) -> Skeleton:
    names = [*(f"Link{number + 1}" for number in range(links)), "Tip"]
    heights = [*(LENGTH * number / links for number in range(links + 1)), LENGTH + 0.1]
    ends = [(0.0, 0.0, height) for height in heights]
    return replace(Skeleton.from_joints(zip(names, [None, *names], ends, ends[1:], strict=False)), name="Playground")
