"""Driving a rig from another armature, whatever their bones' names, rest poses, rolls and proportions."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from .. import progress
from ..body import followers, hand_poses
from ..body.controls import ControlRig
from ..body.deforming import on_deforming_body
from ..body.reference import orient_in_world, turns_of
from ..capture import glitches
from ..errors import IKError
from ..measure.overlap import overlap_of
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..retargeting import posture, status
from ..retargeting.builds import builds_of
from ..retargeting.grounding import floor_figures, grounded
from ..retargeting.pairs import Pair, mapped
from ..retargeting.shoulders import with_arm_spacing
from ..retargeting.transfer import Transfer, correct, travels_twice
from ..retargeting.twist import share_twist
from ..scene import Scene
from ..self_contact.correcting import Source, corrected
from ..settings import Angle, ArmatureName, Flag, Items, Text
from ..skeleton import Skeleton
from ..values import Number

__all__ = ["Pair", "Retarget"]

BOTH_TRAVEL = (
    "The rig's object travels, and so does the source. The body goes the source's way alone. "
    "To add the two, turn on Rides."
)


@dataclass(frozen=True)
class Retarget:
    """Drive the rig from another armature, keeping its own rest pose and proportions"""

    type_name: ClassVar[str] = "retarget"
    reads_skins: ClassVar[bool] = True
    solves_deforming_body: ClassVar[bool] = True

    source: Annotated[str, ArmatureName("Armature that plays the clip")] = ""
    travel: Annotated[bool, Flag("Move the hips and the root as the source's do, scaled by the length of the legs")] = (
        True
    )
    pairs: Annotated[tuple[Pair, ...], Items("Bones to map by hand; the others map by themselves", Pair)] = ()
    contacts: Annotated[bool, Flag("Feet, knees and hands rest on the floor when the source's do")] = False
    touching: Annotated[bool, Flag("Hands meet each other and the body as the source's do")] = False
    show_reference: Annotated[bool, Flag("In place of the clip, show the two poses that are taken to be the same")] = (
        False
    )
    relax_hands: Annotated[bool, Flag("Fingers that the source lacks curl a little, and open on the floor")] = True
    self_collision: Annotated[bool, Flag("Arms stay out of the body and of each other, and so do legs")] = True
    soft_parts: Annotated[
        str,
        Text("Bones whose skin limbs may pass through: names or patterns such as skirt*, with commas", advanced=True),
    ] = ""
    arm_spacing: Annotated[
        Number,
        Angle("How much further from the body the arms hang than the source's", low=-math.pi / 4, high=math.pi / 2),
    ] = 0.0
    rides: Annotated[
        bool,
        Flag("Add the source's travel to that of the rig's object, as for a walk along a moving train", advanced=True),
    ] = False
    mend_glitches: Annotated[
        bool, Flag("Fill in a T-pose at either end of the source, and bones that flip for a few frames", advanced=True)
    ] = True

    @property
    def whole_clip(self) -> bool:
        return (self.contacts or self.touching or self.self_collision) and not self.show_reference

    def mapped(self, skeleton: Skeleton, source: Skeleton) -> list[Pair]:
        """Every pair, from parent to child, as far as two bare skeletons at rest show them."""
        return mapped(*builds_of(Pose.at_rest(skeleton), None, Pose.at_rest(source), None), self.pairs)

    def transfer(self, pose: Pose, scene: Scene) -> Transfer:
        if not self.source:
            raise IKError('"source" is not set. Pick the armature that plays the clip.')
        source = scene.rig(self.source)
        own, other = builds_of(pose, scene.skin, source, scene.skins.get(self.source))
        transfer = Transfer(own, other, mapped(own, other, self.pairs), other.prepared(source))
        is_pinned = self.travel and not self.rides and travels_twice(transfer, pose)
        return replace(transfer, stage=pose.to_world[0].copy()) if is_pinned else transfer

    def on_controls(self, controls: ControlRig) -> "Retarget":
        pairs = tuple(replace(each, bone=controls.joint_name(each.bone)) for each in self.pairs)
        if all(each.bone in controls.joints for each in pairs):
            return replace(self, pairs=pairs)
        return _OnOwnBones(**vars(self))

    @on_deforming_body
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        transfer = scene.learnt("transfer", lambda: self.transfer(pose, scene))
        own, other, missed = transfer.own, transfer.other, np.zeros(len(pose))
        if self.show_reference:
            shown = _reference(transfer, own.prepared(pose))
            self._correct_undriven(shown)
            lines = status.reference_lines(transfer, shown)
            return own.restored(shown, pose), Outcome(missed, np.zeros(len(pose), int), lines=lines)
        clip = scene.rig(self.source)
        clip, mended = glitches.mended(clip, scene.step) if self.mend_glitches else (clip, [])
        source, by_hand = other.prepared(clip), {pair.bone: pair for pair in self.pairs}
        shares = [scene.sample(by_hand.get(pair.bone, pair).share) for pair in transfer.pairs]
        spaced = with_arm_spacing(source.precise(), other, scene.sample(self.arm_spacing))
        solved, limited = transfer.posed(own.prepared(pose).precise(), spaced, shares, self.travel)
        if self.relax_hands and own.figure:
            left_alone = (own.skeleton.index(pair.bone) for pair in self.pairs if not any(pair.correction))
            unused = scene.learnt("unused", lambda: set() if other.skin else hand_poses.unused_bones(transfer.clip))
            driven = (bone for bone, driver in transfer.drivers.items() if driver not in unused)
            hand_poses.relax(solved, own.prepared(pose), own.figure, {*driven, *left_alone})
        self._correct_undriven(solved)
        study = None
        if self.contacts and self.travel and own.figure:
            progress.report(0.1)
            study = grounded(solved, source, transfer, scene.step)
            solved = study.pose
        volume = own.volume(self.soft_parts) if self.touching or self.self_collision else None
        # A guess at a bare skeleton's skin is a reason to move its arms only where hands are to touch it.
        if volume and (self.touching or not volume.is_guessed):
            theirs = other.volume() if self.touching else None
            solved = corrected(
                solved, own.body, volume, scene.step, Source(theirs, source) if theirs else None, self.self_collision
            )
        figures = floor_figures(study, solved, own.body) if study else {}
        if own.figure and not own.figure.is_control_rig:
            share_twist(solved, own.figure, {*transfer.drivers, *map(own.skeleton.index, by_hand)})
        faults = posture.faults(transfer, solved, source, scene.step, self.travel)
        solved = own.restored(solved, pose)
        followers.follow(
            solved, followers.of(pose.skeleton, unless=[pose.skeleton.index(pair.bone) for pair in transfer.pairs])
        )
        doubts = status.doubts(transfer, bool(self.pairs))
        reasons = np.where(limited, Reason.JOINT_LIMIT, Reason.DOUBTFUL_MAP if doubts else Reason.REACHED)
        for fault in faults:
            reasons[fault.frames], missed[fault.frames] = fault.reason, fault.lengths[fault.frames]
        notes = [f"The map is doubtful: {each}. Check it under Pairs, or give one with --map." for each in doubts]
        if transfer.stage is not None:
            notes.append(BOTH_TRAVEL)
        return solved, Outcome(
            missed,
            reasons,
            (*notes, *glitches.notes(mended, clip, scene.frames), *(fault.note for fault in faults)),
            figures=figures,
            angles=lambda final: status.angles(transfer, own.prepared(final), source),
            overlap_of=(lambda final: overlap_of(volume, own.prepared(final), scene.step))
            if volume and not volume.is_guessed
            else None,
            avoids_overlap=self.self_collision,
            unmapped=status.unmapped(transfer, len(pose.skeleton)),
        )

    def _correct_undriven(self, pose: Pose) -> None:
        """A bone with no source, such as a finger that a capture lacks, is turned from the pose that it has."""
        for pair in (each for each in self.pairs if not each.source and any(each.correction)):
            correct(pose, pose.skeleton.index(pair.bone), pair)


class _OnOwnBones(Retarget):
    """For a map that drives controls which stand for no joint, such as Rigify's chest."""

    solves_deforming_body = False


def _reference(transfer: Transfer, pose: Pose) -> Pose:
    """The rig's reference pose with the user's corrections, standing where the rig does and facing -Y."""
    reference = transfer.own.reference.pose
    shown = reference[np.zeros(len(pose), int)].copy()
    shown.to_world[:] = pose.to_world
    for top in pose.skeleton.children(-1):
        orient_in_world(shown, top, turns_of(reference, [top])[:, 0])
    for pair, bone in zip(transfer.pairs, transfer.drivers, strict=True):
        below = [each for each in transfer.drivers if bone in pose.skeleton.lineage(each)[:-1]]
        correct(shown, bone, pair)
        for each, turn in (
            zip(below, np.swapaxes(turns_of(reference, below), 0, 1), strict=True)
            if below and any(pair.correction)
            else ()
        ):
            orient_in_world(shown, each, turn)
    return shown
