"""Setting an entry up from the selection, and moving between its targets and the pose."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...core import Contact, Goal, IKError, Keys, Pin, Pose, Spline, Spring, Target, TwoBone, quaternions, settings
from ...core.arrays import Floats, norm, transform
from ...core.body.anatomy import anatomy_of, size_of
from ...core.constraints.foot_plant import legs_of
from ..scene import channels, evaluating, gather, read, write
from ..scene.thinning import EVERY_FRAME, Thinning
from ..storage import edits, objects, references, stored
from ..storage.objects import new_object
from . import keyframes, movable, pin
from .inputs import Input, input_of, unscaled

LOOKS = {"target": ("CUBE", 0.08), "pole": ("SPHERE", 0.05)}  # the size is a share of the chain's length


def set_up(rig: Any, index: int, tip: str, selected: set[str]) -> None:
    """Give an entry its bones, and targets at which the present pose does not move."""
    entry = rig.ik_stack.entries[index]
    kind, group, entry_input = references.kind_of(entry), getattr(entry, entry.type), input_of(rig, index)
    skeleton = entry_input.pose.skeleton
    if kind is TwoBone:
        group.tip = entry_input.clip.solved_name(tip)
        joints = TwoBone(group.tip, np.zeros(3)).joints(skeleton)
        group.root, group.middle = (skeleton.names[joint] for joint in joints[:2])
        group.match_rotation = 1.0
    else:
        _name_bones(group, kind, entry_input.pose, tip, selected)
    if kind is Contact:
        frame = round(bpy.context.scene.frame_current_final)
        group.target.object = pin.target_for(rig, entry_input, tip, frame, frame)
    entry.name = f"{settings.label_of(kind)} {(getattr(group, 'tip', '') or tip).rpartition(':')[2]}"
    if kind is Spline:
        group.curve = _curve_through(rig, entry_input.now(rig), group.root, group.tip)
    if kind is Spring:
        bones = Spring(group.root, group.tip).turning(skeleton)
        group.stiffness = (
            5 * np.mean([skeleton.bones[bone].length for bone in bones]) * norm(entry_input.pose.to_world[0, :3, 1])
        )
    if not hasattr(kind, "resting_places"):
        return
    group.target.use_point = True  # so that the entry can be read before it has its target
    size = _size(_constraint(rig, index, entry_input), entry_input.pose)
    for name in ("target", "pole") if kind is TwoBone else ("target",):
        shape, share = LOOKS[name]
        getattr(group, name).object = new_object(rig, f"{tip} {name.title()}", shape=shape, size=share * size)
    group.target.use_point = False
    snap_targets(rig, index, entry_input)


def _name_bones(group: Any, kind: type, pose: Pose, active: str, selected: set[str]) -> None:
    """Fill in the bones that a type needs, and those that it can do without only if several are selected."""
    root, tip = _selected_chain(pose, active, selected)
    named = {
        setting.name: setting for setting in settings.declared(kind) if isinstance(setting.kind, settings.BoneName)
    }
    if len(selected) < 2 and not ("tip" in named and named["tip"].required):
        root, tip = active, ""
    elif len(selected) < 2 and not ("root" in named and named["root"].required):
        root = ""
    for name, bone in {"bone": active, "root": root, "tip": tip}.items():
        if name in named:
            setattr(group, name, bone)


def set_up_full_body(rig: Any, index: int, selected: set[str]) -> None:
    """Give each selected bone a target where it is. A biped's other feet are pinned, and its hips set free."""
    entry_input, group = input_of(rig, index), rig.ik_stack.entries[index].full_body
    pose = entry_input.now(rig)
    for name in sorted(selected if len(selected) < 9 else ()):
        matrix = pose.world_matrices([pose.skeleton.index(name)])[0, 0]
        thing = new_object(rig, f"{name} Target", shape="CUBE", size=0.07 * size_of(pose))
        thing.matrix_world = unscaled(matrix)
        stored.write_group(group.goals.add(), Goal(name, Target(thing.name)))
    with suppress(IKError):
        controls = entry_input.clip.controls
        legs = legs_of(controls) if controls else anatomy_of(entry_input.pose, entry_input.clip.skin(rig)).named
        for foot in (leg.foot for leg in legs if len(legs) == 2):
            if foot not in selected and group.goals:
                stored.write_group(group.pins.add(), Pin(foot))
                group.free_root = True


def set_up_character(rig: Any) -> int:
    """Add foot planting and an entry for each hand, whose targets ride on the body and follow the clip."""
    entries, before = stored.entries(rig), len(rig.ik_stack.entries)
    hands = _hands(rig, input_of(rig, 0))
    stored.planting_entry(rig)
    taken = {entry.two_bone.tip for entry in entries if entry.type == TwoBone.type_name}
    for hand in hands:
        if hand not in taken:
            group = stored.add_entry(rig, TwoBone.type_name).two_bone
            set_up(rig, len(entries) - 1, hand, set())
            above = rig.pose.bones[group.root].parent
            for thing in (group.target.object, group.pole.object) if above else ():
                thing.parent, thing.parent_type, thing.parent_bone = rig, "BONE", above.name
            bake_targets(rig, len(entries) - 1, EVERY_FRAME)
    return len(entries) - before


def snap_targets(rig: Any, index: int, entry_input: Input | None = None, always_keys: bool = False) -> None:
    """Move the entry's target and pole to where the animation has the limb on this frame.

    If the entry is animated in any way, they are keyed so that what it does on other frames stays.
    """
    is_new, entry_input, frame = (
        entry_input is not None,
        entry_input or input_of(rig, index),
        bpy.context.scene.frame_current_final,
    )
    constraint, now = _constraint(rig, index, entry_input), entry_input.now(rig)
    constraint.resting_places(entry_input.pose, entry_input.scene())  # learns how the clip bends its joints
    places = constraint.resting_places(now, entry_input.scene(np.array([frame])))
    things = {name: thing for name in places if (thing := _movable(rig, index, name))}
    moved = {name: channels.in_use(thing)[: 1 + (name == "target")] for name, thing in things.items()}
    influence, frames = (
        stored.read_entry(rig.ik_stack.entries[index], entry_input.clip.frames).influence,
        entry_input.clip.frames,
    )
    is_animated = (
        always_keys
        or isinstance(influence, Keys)
        or any(keyframes.gets_key(things[name], attribute) for name in things for attribute in moved[name])
    )
    acting = frames[entry_input.scene().sample(influence) > 0]
    guards = [frame + side for side in (-1, 1) if ((acting - frame) * side > 0.5).any()] if not is_new else []
    for name, thing in things.items():
        place = unscaled(_without_offset(rig, index, name, places[name], thing)[0])
        with keyframes.keying(thing, moved[name] if is_animated else (), guards):
            movable.place(thing, place, turn=name == "target")


def check_movable(rig: Any, index: int) -> None:
    _check_kind(rig.ik_stack.entries[index])
    _movable(rig, index, "target")


def key_targets(rig: Any, index: int) -> None:
    """Key the target and pole where they are, so that later keys leave the frames up to here alone."""
    entry = rig.ik_stack.entries[index]
    for name in ("target", "pole"):
        if hasattr(getattr(entry, entry.type), name) and (thing := _movable(rig, index, name)):
            with keyframes.keying(thing, channels.in_use(thing)[: 1 + (name == "target")]):
                pass


def snap_pose(rig: Any, index: int, always_keys: bool = False, share: float = 1.0) -> None:
    """Give the bones, as their own pose on this frame, a `share` of what the entry makes of them."""
    entry_input, frames = input_of(rig, index), np.array([bpy.context.scene.frame_current_final])
    entry, now = entry_input.clip.adapted(stored.read_entry(rig.ik_stack.entries[index], None)), entry_input.now(rig)
    settings.check(entry.constraint)
    now = replace(now, skeleton=now.skeleton.with_joints(stored.read_joints(rig)))
    with edits.paused(), evaluating.without_stepping():
        scene = gather.read_scene(rig, entry_input.clip, [("", entry)], frames)
    _constraint(rig, index, entry_input).resting_places(entry_input.pose, entry_input.scene())
    full = entry.constraint.solve(now, replace(scene, memory=entry_input.memory))[0]
    solved = entry_input.clip.keyed(now.blended(full, np.array([share])), now)
    guards = frames - 1 if always_keys and frames[0] > entry_input.clip.frames[0] else []
    for name, kinds in write.changed_channels(entry_input.clip.keyed(full, now), now).items():
        bone, at = rig.pose.bones[name], solved.skeleton.index(name)
        attribute = channels.rotation_channel(bone)
        near = np.array(getattr(bone, attribute))
        changed = ("location",) * ("location" in kinds) + (attribute,)
        with keyframes.keying(
            bone, [each for each in changed if always_keys or keyframes.gets_key(bone, each)], list(guards)
        ):
            setattr(bone, attribute, channels.rotation_values(solved.rotation[:, at], bone.rotation_mode, near)[0])
            if "location" in kinds:
                bone.location = solved.translation[0, at]


def bake_targets(rig: Any, index: int, thinning: Thinning) -> None:
    """Key the target and pole so that they repeat the animation, which can then be edited through them."""
    entry_input = input_of(rig, index)
    frames = entry_input.clip.frames
    for name, matrices in (
        _constraint(rig, index, entry_input).resting_places(entry_input.pose, entry_input.scene()).items()
    ):
        if movable.is_bone(thing := _movable(rig, index, name)):
            wanted = _without_offset(rig, index, name, matrices, thing)
            movable.key_bone(thing, entry_input, wanted, frames, thinning, name == "target")
        elif thing:
            local = np.linalg.solve(
                _parent_spaces(rig, thing, entry_input), _without_offset(rig, index, name, matrices, thing)
            )
            if thing.parent == rig:
                thing.scale = (1, 1, 1)
            with edits.paused(), objects.rekeying(thing):
                write.write_object(thing, local, frames, thinning, turn=name == "target")
            thing.update_tag(refresh={"TIME"})
    edits.touch(rig, index)


def _check_kind(entry: Any) -> None:
    if not hasattr(references.kind_of(entry), "resting_places"):
        raise IKError("this type has no target that stands for a pose. Use it on a Two-Bone or a chain.")


def _constraint(rig: Any, index: int, entry_input: Input) -> Any:
    _check_kind(entry := rig.ik_stack.entries[index])
    return entry_input.clip.adapted(stored.read_entry(entry, entry_input.clip.frames)).constraint


def _movable(rig: Any, index: int, name: str) -> Any:
    entry = rig.ik_stack.entries[index]
    return movable.of(rig, getattr(getattr(entry, entry.type), name), name == "target")


def _without_offset(rig: Any, index: int, name: str, matrices: Floats, thing: Any) -> Floats:
    entry = rig.ik_stack.entries[index]
    picked, plain = getattr(getattr(entry, entry.type), name), matrices.copy()
    turn = quaternions.multiply(
        quaternions.from_matrix(matrices), quaternions.inverse(quaternions.from_euler(np.array(picked.rotation), "XYZ"))
    )
    plain[:, :3, :3] = (
        quaternions.to_matrix(turn)
        if name == "target"
        else np.array(movable.world_of(thing).to_quaternion().to_matrix())
    )
    plain[:, :3, 3] -= plain[:, :3, :3] @ (np.array(picked.offset) * np.array(movable.world_of(thing).to_scale()))
    return plain


def _parent_spaces(rig: Any, thing: Any, entry_input: Input) -> Floats:
    if any(each.enabled for each in thing.constraints):
        raise IKError(f'"{thing.name}" has constraints, which would move it off its keys. Remove or mute them.')
    if thing.parent is None:
        return np.eye(4)
    bone = thing.parent_bone * (thing.parent_type == "BONE")
    if thing.parent == rig and bone:
        spaces = entry_input.pose.world_matrices([entry_input.pose.skeleton.index(bone)])[:, 0]
    else:
        with edits.paused():
            (spaces,) = read.read_places([(thing.parent, bone)], entry_input.clip.frames)
    tail = Matrix.Translation((0, thing.parent.data.bones[bone].length if bone else 0, 0))
    return spaces @ np.array(tail @ thing.matrix_parent_inverse)


def _size(constraint: Any, pose: Pose) -> float:
    bones = constraint.turning(pose.skeleton)
    along = norm(np.diff(pose[:1].heads(bones)[0], axis=0)).sum()
    return float(along + pose.skeleton.bones[bones[-1]].length * norm(pose.to_world[0, :3, 1]))


def _selected_chain(pose: Pose, active: str, selected: set[str]) -> tuple[str, str]:
    """The ends of the selected chain. From a single bone, the chain runs up to the first fork."""
    skeleton = pose.skeleton
    below = [bone for bone in skeleton.subtree(skeleton.index(active)) if skeleton.names[bone] in selected | {active}]
    path = max(map(skeleton.lineage, below), key=len)
    root = min(bone for bone in path if skeleton.names[bone] in selected | {active})
    if root == path[-1]:
        while (above := skeleton.bones[root].parent) >= 0 and len(skeleton.children(above)) == 1:
            root = above
    return skeleton.names[root], skeleton.names[path[-1]]


def _curve_through(rig: Any, pose: Pose, root: str, tip: str) -> Any:
    bones = pose.skeleton.chain(pose.skeleton.index(root), pose.skeleton.index(tip))
    matrices = pose.world_matrices(bones)[0]
    points = [*matrices[:, :3, 3], transform(matrices[-1], np.array([0.0, pose.skeleton.bones[bones[-1]].length, 0.0]))]
    data: Any = bpy.data.curves.new(f"{tip} Curve", "CURVE")
    data.dimensions = "3D"
    knots = data.splines.new("BEZIER").bezier_points
    knots.add(len(points) - 1)
    for knot, point in zip(knots, points, strict=True):
        knot.co = point
    for knot in knots:
        knot.handle_left_type = knot.handle_right_type = "AUTO"
    return new_object(rig, data.name, data)


def _hands(rig: Any, entry_input: Input) -> list[str]:
    if controls := entry_input.clip.controls:
        return [limb.bones[2] for limb in controls.limbs if not limb.foot]
    arms, names = anatomy_of(entry_input.pose, entry_input.clip.skin(rig)).arms, entry_input.pose.skeleton.names
    return [names[arm.wrist] for arm in arms]
