"""The ordered stack. It alone applies order, mute and influence."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Annotated, ClassVar, Protocol, TypeAlias

import numpy as np

from . import progress, settings
from .arrays import Floats, inverted
from .errors import IKError, within
from .inspection import Inspection
from .joints import Joint
from .outcome import Outcome, Overlap, Reason, Review
from .pose import Pose
from .scene import Scene
from .settings import Factor, Flag, Text
from .text import matches
from .timeline import remakes, scene_on
from .values import Number


class Constraint(Protocol):
    """A frozen dataclass of settings that can solve.

    Any type may also have:

    - `label`: its name in menus
    - `whole_clip`: true if a frame's result depends on other frames
    - `named_bones_only`: true if it needs just the bones that its settings name, and those above them

    These serve the built-in types, and may change:

    - `turning(skeleton)`: the bones that it turns, for the overlay and the joint settings
    - `resting_places(pose, scene)`: by setting, the world matrices of targets that leave the pose as it is
    - `on_controls(controls)`: the same constraint, on the bones of a control rig that can be solved
    - `solves_deforming_body`: true if its `solve` is `on_deforming_body`, and so moves a rig's controls itself
    - `ground_choice`: the ground that its scene must hold
    - `reads_skins`: true if its scene must hold the skins of the rig and of the other armatures
    - `reads_channels`: true if its scene must hold its targets' own channels
    - `has_angles`: true if its outcome has traces to export
    - `changes_lengths`: true if it may move a bone away from its parent
    - `cuts_clip`: true if its result cannot join the frames around those that it solves, so a bake leaves them out
    - `fades_itself`: true if it applies `Scene.influence`, since a blend would move what it keeps in place
    - `drafts_a_frame`: true if, though it is `whole_clip`, one frame alone gives nearly its result
    - `joins_crowds`: true if the clips of several rigs may be solved end to end as one
    """

    type_name: ClassVar[str]

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        """The pose at full influence. `pose` itself is left as it is."""


@dataclass(frozen=True)
class Entry:
    constraint: Constraint
    influence: Annotated[Number, Factor("How much of the result is used")] = 1.0
    mute: Annotated[bool, Flag("Skip this entry")] = False
    name: Annotated[str, Text("Name shown in the panel and in reports")] = ""

    def title(self, number: int) -> str:
        return f"constraint {number} ({self.name or self.constraint.type_name})"

    @property
    def whole_clip(self) -> bool:
        """Whether a frame's result depends on other frames."""
        return getattr(self.constraint, "whole_clip", False)

    def apply(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        # Entries must not share what they learn, and each learns a thing once.
        influence, fades_itself = scene.sample(self.influence), getattr(self.constraint, "fades_itself", False)
        scene = scene if scene.memory is not None else replace(scene, memory={})
        full, outcome = self.constraint.solve(pose, replace(scene, influence=influence) if fades_itself else scene)
        outcome.missed[influence <= 0], outcome.reasons[influence <= 0] = 0.0, Reason.REACHED
        blended = full if fades_itself else pose.blended(full, influence)
        if outcome.inspect and blended is not full:
            outcome = outcome.inspected(outcome.inspect(blended), Reason.FADED_OUT)
        if outcome.held:
            outcome = replace(outcome, held={bone: each * influence for bone, each in outcome.held.items()})
        if scene.controls and not (outcome.recut or getattr(self.constraint, "solves_deforming_body", False)):
            named = list(settings.values_of(self.constraint, settings.BoneName))
            blended, notes = scene.controls.settled(pose, blended, named)
            outcome = replace(outcome, notes=outcome.notes + notes)
        if outcome.recut and (influence < 1).any():  # only clips on the same frames can be blended
            outcome = replace(outcome, recut=None)
        if (gap := outcome.gap) and (influence < 1).any():
            # A blend is meant to stop short, so only a change from where it stops counts.
            meant, is_used = np.where(influence < 1, gap(blended) - outcome.missed, 0.0), influence > 0
            outcome = replace(outcome, gap=lambda final: np.maximum(gap(final) - meant, 0.0) * is_used)
        return blended, outcome


@dataclass(frozen=True)
class Report:
    """How one entry fared. `before` measures its input; `after` and the outcome describe the whole stack's result."""

    title: str
    outcome: Outcome
    before: dict[str, float] = field(default_factory=dict)
    after: dict[str, float] = field(default_factory=dict)
    review: Review | None = None
    parts_before: dict[str, dict[str, float]] = field(default_factory=dict)  # the same, for each part of the body
    parts_after: dict[str, dict[str, float]] = field(default_factory=dict)
    frames: Floats | None = field(default=None, compare=False)  # the numbers of the frames that it counts
    angles: dict[str, float] = field(default_factory=dict)
    carried: Floats | None = field(default=None, compare=False)  # see `carried_after`
    inspection: Inspection | None = field(default=None, compare=False)  # all that is behind `after`
    overlap: Overlap | None = field(default=None, compare=False)
    objects_before: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)  # see `Inspection.by_object`

    def measured_on(self, final: Pose, mover: Reason = Reason.MOVED_BY_A_LATER_ENTRY, slack: float = 0.0) -> "Report":
        """This report, true of a pose that `mover` has changed since."""
        report, outcome = self, self.outcome
        if outcome.inspect:
            found = outcome.inspect(final)
            outcome = outcome.inspected(found, mover)
            report = replace(self, after=found.figures, parts_after=found.by_part, inspection=found)
        if outcome.overlap_of:
            overlap = outcome.overlap_of(final)
            report, outcome = replace(report, overlap=overlap), outcome.with_overlap(overlap)
        if self.carried is not None:
            final = replace(final, to_world=inverted(self.carried) @ final.to_world)
        angles = outcome.angles(final) if outcome.angles else {}
        return replace(report, outcome=outcome.measured_on(final, mover, slack), angles=angles)


@dataclass(frozen=True, eq=False)
class Stage:
    """One entry's turn. An entry that is muted, or that failed, hands on the pose that it was given."""

    input_pose: Pose
    pose: Pose
    entry: Entry | None = None
    scene: Scene | None = None
    outcome: Outcome | None = None
    error: Exception | None = None

    @classmethod
    def solved(cls, entry: Entry, pose: Pose, scene: Scene) -> "Stage":
        settings.check(entry)
        settings.check(entry.constraint)
        solved, outcome = entry.apply(pose, scene)
        return cls(pose, solved, entry, scene, outcome)

    def report(self, title: str) -> Report:
        """As far as it is known before the later entries have run; see `Report.measured_on`."""
        assert self.outcome is not None
        assert self.scene is not None
        review = self.outcome.review(self.pose) if self.outcome.review else None
        report = Report(title, self.outcome, review=review, frames=self.scene.frames)
        found = self.outcome.inspect(self.input_pose) if self.outcome.inspect else None
        if found is None:
            return report
        return replace(report, before=found.figures, parts_before=found.by_part, objects_before=found.by_object)


# Fetches an entry with its scene, when its turn comes. It gives None for one that is muted.
Reader: TypeAlias = Callable[[], tuple[Entry, Scene] | None]


def stages(pose: Pose, readers: Iterable[Reader]) -> Iterator[Stage]:
    """The loop over a stack's entries. A bake stops at the first error, and the preview shows each and goes on."""
    held: Mapping[str, Floats] = {}
    for read in readers:
        try:
            entry, scene = read() or (None, None)
            scene = replace(scene, held=held) if scene and held else scene
            stage = Stage.solved(entry, pose, scene) if entry and scene else Stage(pose, pose)
        except Exception as error:  # a user's own solver may fail in any way
            stage = Stage(pose, pose, error=error)
        pose, held = stage.pose, held_after([stage.outcome], held)
        yield stage
        del stage  # or the pose before would be held through the next solve


def held_after(outcomes: Iterable[Outcome | None], before: Mapping[str, Floats] | None = None) -> dict[str, Floats]:
    """The bones that entries have pinned or planted, with a share on each frame. A later pin leaves them there."""
    held = dict(before or {})
    for outcome in filter(None, outcomes):
        own = {bone: each.copy() for bone, each in outcome.held.items()}
        for step in (each for each in outcome.steps if not each.is_foot):
            own.setdefault(step.foot, np.zeros(len(outcome.missed)))[step.frames] = 1.0
        held |= {bone: np.maximum(each, held.get(bone, 0.0)) for bone, each in own.items()}
        held = {} if outcome.recut else held
    return held


def carried_after(later: Iterable[Outcome | None]) -> Floats | None:
    """How later entries carry the whole body away. That makes no earlier entry miss its target."""
    motions = [each.carried for each in later if each and each.carried is not None]
    return reduce(np.matmul, motions[::-1]) if motions else None


def with_joints(pose: Pose, joints: Sequence[Joint]) -> Pose:
    """The pose on a skeleton that has a stack's joints in place of its own."""
    for number, joint in enumerate(joints, 1):
        with within(f"joint {number}"):
            settings.check(joint)
            pose.skeleton.index(joint.bone)
    return replace(pose, skeleton=pose.skeleton.with_joints(joints)) if joints else pose


@dataclass(frozen=True)
class Stack:
    entries: tuple[Entry, ...] = ()
    joints: tuple[Joint, ...] = ()  # in place of the skeleton's own, for the bones that they name
    leave_out_clips: tuple[str, ...] = ()  # names or patterns of the clips that a run over all of them passes over
    events: bool = False  # whether an export has a file of footfalls and speeds beside it

    def leaves_out(self, clip: str) -> bool:
        return matches(clip, self.leave_out_clips)

    @classmethod
    def of(cls, *constraints: Constraint, joints: Iterable[Joint] = ()) -> "Stack":
        return cls(tuple(Entry(constraint) for constraint in constraints), tuple(joints))

    def active(self) -> list[tuple[str, Entry]]:
        """The entries that are not muted, each with its title."""
        return [(entry.title(number), entry) for number, entry in enumerate(self.entries, 1) if not entry.mute]

    def solve(self, pose: Pose, scene: Scene | None = None) -> tuple[Pose, list[Report]]:
        scene = scene or Scene(np.arange(float(len(pose))))
        if len(scene.frames) != len(pose):
            raise IKError(f"the scene has {len(scene.frames)} frames and the pose {len(pose)}. Give both the same.")
        pose.check(scene.frames)
        active, solved = self.active(), with_joints(pose, self.joints)
        reports, pending = list[Report](), list[Report]()
        for index, (title, entry) in enumerate(active):
            given = solved
            with within(title), progress.part(index, len(active)):
                solved, report = _accepted(next(stages(given, [_having(entry, scene)])), title)
                if recut := report.outcome.recut:
                    scene = scene_on(scene, recut.frames, (each.constraint for _, each in active[index + 1 :]))
                    solved = recut.pose
                scene = replace(scene, held=held_after([report.outcome], scene.held))
            if remakes(report.outcome):
                reports, pending = [*reports, *_measured(pending, given), report], []
            else:
                pending.append(report)
            del given
        return replace(solved, skeleton=pose.skeleton), reports + _measured(pending, solved)


def _measured(reports: list[Report], final: Pose) -> list[Report]:
    return [
        replace(report, carried=carried_after(each.outcome for each in reports[number:])).measured_on(final)
        for number, report in enumerate(reports, 1)
    ]


def _having(entry: Entry, scene: Scene) -> Reader:
    return lambda: (entry, scene)


def _accepted(stage: Stage, title: str) -> tuple[Pose, Report]:
    if stage.error:
        raise stage.error
    return stage.pose, stage.report(title)
