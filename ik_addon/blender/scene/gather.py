"""Reading just what a stack refers to: the rig's clip, its targets, curves and ground."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core import Entry, IKError, Pose, Scene, Skeleton, Skin, Stack, Target, settings
from ...core.arrays import Floats
from ...core.body.controls import ControlRig
from ...core.body.deforming import deforming_body
from ...core.body.own_ik import OwnIK
from ...core.errors import suggestion, within
from ...core.geometry.character import Character
from ...core.stack import Constraint
from . import copying, curves, evaluating, read, rigify, timing
from .ground import partners, read_ground
from .markers import read_capture
from .own_ik import own_ik
from .rig import belongs_to, read_skeleton
from .skin import read_skin
from .splines import read_curve


@dataclass(eq=False)
class Clip:
    """A rig's own animation. It holds no Blender data, so it may outlive an undo."""

    pose: Pose
    frames: Floats
    controls: ControlRig | None
    skins: list[Skin | None] = field(default_factory=list)  # for solving, then as it is; empty until one is needed
    own_ik: OwnIK | None = None

    @property
    def is_indirect(self) -> bool:
        """Whether other bones are keyed than are solved."""
        return bool(self.controls or self.own_ik)

    def solved_name(self, bone: str) -> str:
        """The bone that is solved in place of this one, which on a control rig may be another."""
        return self.controls.solved_name(bone) if self.controls else bone

    def adapted(self, entry: Entry) -> Entry:
        """The entry, on the bones that can be solved."""
        on_controls = self.controls and getattr(entry.constraint, "on_controls", None)
        return replace(entry, constraint=on_controls(self.controls)) if on_controls else entry

    def keyed(self, solved: Pose, input_pose: Pose | None = None) -> Pose:
        """The pose to key so that the rig shows `solved`."""
        passing = self.controls or self.own_ik
        return passing.keyed(input_pose or self.pose, solved) if passing else solved

    def skin(self, rig: Object) -> Skin | None:
        """On a control rig, the limbs' weights are on the bones that are solved."""
        return self._skins(rig)[0]

    def deformed(self, rig: Object) -> Skin | None:
        """The skin with its weights as they are."""
        return self._skins(rig)[1]

    def _skins(self, rig: Object) -> list[Skin | None]:
        if self.skins:
            return self.skins
        skin = read_skin(rig, self.pose.skeleton, self.frames[0])
        skins = [self.controls.skinned(skin, self.pose.skeleton) if skin and self.controls else skin, skin]
        if evaluating.may_step():  # during a drag it lacks its shape keys and modifiers
            self.skins = skins
        return skins


def needed_bones(rig: Any, stack: Stack) -> set[str] | None:
    """The bones that a stack reads or moves, with those above them; None if it may be any."""
    constraints = [entry.constraint for _, entry in stack.active()]
    if read.needs_stepping(rig) or not all(getattr(each, "named_bones_only", False) for each in constraints):
        return None
    names = {joint.bone for joint in stack.joints}
    for constraint in constraints:
        names.update(filter(None, settings.values_of(constraint, settings.BoneName)))
        places = (each for each in settings.values_of(constraint, settings.Picker) if isinstance(each, Target))
        names.update(each.bone for each in places if each.bone and each.object in ("", rig.name))
        names.update(filter(None, (read.carrier(thing, rig) for thing in referred(constraint, rig))))
    bones = rig.data.bones
    if not names or not all(name in bones for name in names):
        return None
    return names | {above.name for name in names for above in bones[name].parent_recursive}


def skeleton_of(rig: Object, bones: set[str] | None = None) -> Skeleton:
    """The skeleton that a clip is read on."""
    return rigify.unsheared(rig, read_skeleton(rig, bones))


def read_clip(rig: Object, frames: Floats, bones: set[str] | None = None) -> Clip:
    return clip_of(rig, read.read_pose(rig, skeleton_of(rig, bones), frames), frames, is_whole=not bones)


def clip_of(rig: Object, pose: Pose, frames: Floats, is_whole: bool = True) -> Clip:
    pose.check(frames)
    return Clip(pose, frames, rigify.control_rig(rig, frames), own_ik=own_ik(rig) if is_whole else None)


def read_scene(
    rig: Object, clip: Clip, titled: Iterable[tuple[str, Entry]], frames: Floats | None = None, is_draft: bool = False
) -> Scene:
    """What these entries need, on the clip's frames or on others."""
    frames = clip.frames if frames is None else frames
    places: dict[tuple[str, str], tuple[Object, str]] = {}
    grounds, splines, rigs, skin = {}, {}, {}, None
    markers: dict[str, Floats] = {}
    skins: dict[str, Skin] = {}
    bases: dict[tuple[str, str], Floats] = {}
    for title, entry in titled:
        with within(title):
            places |= {(each.object, each.bone): _find(each) for each in targets(entry.constraint, rig)}
            for name in filter(None, settings.values_of(entry.constraint, settings.CurveName)):
                splines[name] = read_curve(find_object(name), frames)
            # A draft takes what it needs of the skins from what the whole clip's solve has learnt.
            reads_skins = getattr(entry.constraint, "reads_skins", False)
            skin = clip.skin(rig) if reads_skins else skin
            for name in filter(None, settings.values_of(entry.constraint, settings.ArmatureName)):
                rigs[name] = _other_rig(find_object(name), rig, frames)
                if (
                    reads_skins
                    and evaluating.may_step()
                    and not is_draft
                    and (found := read_skin(find_object(name), rigs[name].skeleton, frames[0]))
                ):
                    skins[name] = found
            if getattr(entry.constraint, "reads_channels", False):
                bases |= {
                    (each.object, each.bone): read.read_basis(*_find(each), frames)
                    for each in targets(entry.constraint, rig)
                }
            for name in filter(None, settings.values_of(entry.constraint, settings.MarkerSet)):
                markers |= read_capture(find_object(name), frames)
            if choice := getattr(entry.constraint, "ground_choice", None):
                skin, path = clip.skin(rig), clip.pose[:: len(clip.pose) // 200 + 1].heads().reshape(-1, 3)
                others = (_character(each, rig, frames) for each in partners(choice, rig))
                if choice not in grounds and (ground := read_ground(choice, rig, frames, path, list(others))):
                    grounds[choice] = ground

    riders = {key: bone for key, (thing, _) in places.items() if (bone := read.carrier(thing, rig))}
    wanted = [(*place, (rig, riders[key]) if key in riders else None) for key, place in places.items()]
    with copying.muted(rig, when=evaluating.may_step() and any(belongs_to(rig, thing) for thing, _ in places.values())):
        objects = dict(zip(places, read.read_relative(wanted, frames), strict=True))
    mixed = curves.blending(rig, frames)
    return Scene(
        frames,
        timing.key_rate(),
        objects,
        grounds,
        skin,
        splines,
        riders,
        rigs,
        bases,
        markers,
        None,
        skins,
        mixed,
        metres=bpy.context.scene.unit_settings.scale_length,
        controls=clip.controls,
        deformed=clip.deformed(rig) if skin and clip.controls else None,
    )


def targets(constraint: Constraint, rig: Object) -> list[Target]:
    """The targets that lie outside the rig."""
    found = settings.values_of(constraint, settings.Picker)
    return [each for each in found if isinstance(each, Target) and each.object not in ("", rig.name)]


def referred(constraint: Constraint, rig: Object) -> list[Any]:
    """The objects that a constraint names, other than the ground."""
    names = [each.object for each in targets(constraint, rig)] + list(
        settings.values_of(constraint, settings.ObjectName)
    )
    found = [bpy.data.objects[name] for name in names if name in bpy.data.objects and name != rig.name]
    return found + (partners(choice, rig) if (choice := getattr(constraint, "ground_choice", None)) else [])


def at_frame(scene_frames: Floats, frame: float) -> Any:
    """An index that picks the one nearest frame and keeps the frame axis."""
    return np.array([min(scene_frames.searchsorted(frame - 0.499), len(scene_frames) - 1)])


def _character(other: Object, rig: Object, frames: Floats) -> Character:
    pose = _other_rig(other, rig, frames, skeleton_of(other))
    skin = read_skin(other, pose.skeleton, frames[0])
    return as_character(other.name_full, pose, skin, rigify.control_rig(other, frames))


def as_character(name: str, pose: Pose, skin: Skin | None, controls: ControlRig | None) -> Character:
    """On a plain skeleton."""
    if controls:
        body = deforming_body(controls, pose.skeleton, skin)
        pose, skin = body.applied(pose), body.skin
    return Character(name, (), np.array(pose.to_world), True, pose=pose, skin=skin)


def _other_rig(other: Any, rig: Object, frames: Floats, skeleton: Skeleton | None = None) -> Pose:
    """Its pose as it is seen, with its own live stack."""
    if other == rig or other.type != "ARMATURE":
        raise IKError(f'"{other.name}" cannot drive "{rig.name}". Pick another armature as the source.')
    skeleton = skeleton or read_skeleton(other)
    if copying.copies(other) or (len(frames) == 1 and not evaluating.may_step()):
        pose = read.step_pose(other, skeleton, frames, with_preview=True)
    else:
        pose = read.read_pose(other, skeleton, frames)
    pose.check(frames)
    return pose


def _find(target: Target) -> tuple[Object, str]:
    thing = find_object(target.object)
    if target.bone and not (thing.pose and target.bone in thing.pose.bones):
        bones = thing.pose.bones.keys() if thing.pose else []
        raise IKError(f'no bone "{target.bone}" in "{thing.name}". {suggestion(target.bone, bones)}')
    return thing, target.bone


def find_object(name: str) -> Object:
    if name not in bpy.data.objects:
        raise IKError(f'no object "{name}" in the file. {suggestion(name, bpy.data.objects.keys())}')
    return bpy.data.objects[name]
