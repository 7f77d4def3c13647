"""Foot planting: feet that slide, float or sink end up still on the real ground."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from ..arrays import Bools, Floats
from ..body import followers, legs
from ..body.anatomy import Anatomy, anatomy_of
from ..body.binding import on_bound_skeleton
from ..body.controls import ControlRig
from ..body.legs import Leg
from ..contacts import findings
from ..contacts import tolerances as tol
from ..contacts.accept import Guard
from ..contacts.again import Recall
from ..contacts.anchors import Mark
from ..contacts.detect import Said
from ..contacts.harm import Witness
from ..contacts.plan import Options
from ..contacts.planting import Setting, Study, mended, polished
from ..errors import IKError, suggestion
from ..locomotion import blends
from ..locomotion.fitting import with_fitted_steps
from ..outcome import Concern, Outcome, Reason, drift
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Choice, Count, Factor, Flag, Items, Length, Meshes, Picker, Text
from ..values import GroundChoice, Keys, Number, Place

PLANTED_ABOVE = 0.9
PARTS = (("feet", "Only the feet meet the ground"), ("body", "So do hands, knees, the back, a tail and the rest"))
ENDS = (
    ("auto", "It loops if its last pose is its first, or leads to it"),
    ("loop", "It loops, so the correction does too"),
    ("pinned", "Its first and last poses stay as they are, to lead into other clips"),
    ("free", "It does not loop"),
)
IN_PLACE = (
    ("treadmill", "Stay in place; planted feet move at the steady speed that the steps imply"),
    ("root_motion", "Travel at that speed, on the root bone"),
)


@dataclass(frozen=True)
class Footprint:
    foot: Annotated[str, BoneName("Foot bone of the leg")]
    frame: Annotated[int, Count("Any frame of the stance", low=-1_000_000)]
    place: Annotated[Place, Picker("Where the middle of the sole goes, with the toes along its Y axis")]


@dataclass(frozen=True)
class Touch:
    bone: Annotated[str, BoneName("Bone of a part other than a foot, such as a hand or a shin")]
    contact: Annotated[Number, Factor("Key above 0.9 where it rests; without keys, that is detected")] = 0.0


@dataclass(frozen=True)
class FootPlant:
    """Keep what rests on the ground still on it, and carry the body over it"""

    type_name: ClassVar[str] = "foot_plant"
    whole_clip: ClassVar[bool] = True
    only_measures: ClassVar[bool] = False

    ground: Annotated[str, Meshes("What to stand on; empty for the visible meshes that are not the character's")] = ""
    ignore: Annotated[str, Meshes("Decoration to leave out of the ground")] = ""
    in_place: Annotated[str, Choice("What becomes of a clip that walks in place", IN_PLACE)] = "treadmill"
    align: Annotated[Number, Factor("How far planted feet tilt with the surface")] = 1.0
    slope_limit: Annotated[
        Number, Angle("Feet tilt no further than this", low=0.0, high=math.pi / 2, advanced=True)
    ] = tol.SLOPE_LIMIT
    heel_lift: Annotated[
        Number, Angle("How far a heel may lift before the pelvis drops", low=0.0, high=math.pi / 3, advanced=True)
    ] = tol.HEEL_LIFT
    max_drop: Annotated[
        Number, Length("Most that the pelvis sinks so that a foot reaches; zero for no cap", advanced=True)
    ] = 0.0
    body_tilt: Annotated[
        Number, Factor("How far a body with more than two legs tilts with the ground", advanced=True)
    ] = 1.0
    pelvis: Annotated[str, BoneName("Bone that carries the body; empty to find it", advanced=True)] = ""
    legs: Annotated[tuple[Leg, ...], Items("The legs to plant; none to find them", Leg)] = ()
    footprints: Annotated[tuple[Footprint, ...], Items("Stances that are placed by hand", Footprint)] = ()
    guard: Annotated[
        bool, Flag("Keep the clip as it is where planting would harm it, or has nothing to mend", advanced=True)
    ] = True
    parts: Annotated[str, Choice("What may touch the ground", PARTS)] = "feet"
    leave_out: Annotated[
        str,
        Text(
            "Bones that the ground ignores, with all below them: names or patterns such as cape*, with commas",
            advanced=True,
        ),
    ] = ""
    ends: Annotated[str, Choice("What the clip's first and last frames are", ENDS, advanced=True)] = "auto"
    sliding: Annotated[Number, Factor("Key above 0.9 where the body slides on purpose", advanced=True)] = 0.0
    touches: Annotated[tuple[Touch, ...], Items("Other parts whose contacts are keyed", Touch)] = ()
    fit_steps: Annotated[
        bool, Flag("Shorten and lengthen the steps to land on every stair, and beside gaps and obstacles")
    ] = False

    @property
    def ground_choice(self) -> GroundChoice:
        return GroundChoice(self.ground, self.ignore)

    def on_controls(self, controls: ControlRig) -> Self:
        known, mapped = {leg.foot: leg for leg in legs_of(controls)}, []
        for leg in self.legs or known.values():
            usual = known.get(controls.solved_name(leg.foot), leg)
            names: Any = {
                part: controls.solved_name(getattr(leg, part)) or getattr(usual, part)
                for part in ("foot", "hip", "knee", "toe")
            }
            mapped.append(replace(leg, **names))
        return replace(self, legs=tuple(mapped), pelvis=self.pelvis or controls.body, parts="feet")

    @on_bound_skeleton
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        anatomy = anatomy_of(pose, scene.skin, self.legs, self.pelvis, needs_legs=self.parts == "feet")
        options = self._options(anatomy.named, pose, scene)
        given = stepped = self._study(pose, scene, anatomy)
        if scene.blending is not None and not self.only_measures:
            meant = scene.sample(self.sliding) > PLANTED_ABOVE
            stepped = given.of(blends.with_steps(given, scene.blending & ~meant) or given.pose)
        start, lost = stepped, np.zeros(len(pose), bool)
        if self.fit_steps and given.setting.ground and not self.only_measures:
            start, lost, _ = with_fitted_steps(stepped, options.root_motion)

        in_place, plans = any(each.belt is not None for each in given.detectors), start.plans(options)
        goes_elsewhere = (in_place and options.root_motion) or start is not stepped
        # What the user has placed or keyed by hand is meant, however far it moves the body.
        insists = not self.guard or bool(goes_elsewhere or self.footprints or given.setting.said.contacts)
        result = given if self.only_measures else mended(start, plans, options, insists)
        if start is not stepped:
            result = polished(given.of(result.pose), options)
        planted = pose.copy() if result is given else legs.without_tips(result.pose, pose.skeleton)
        witness = Witness(
            pose if stepped is given else legs.without_tips(stepped.pose, pose.skeleton), scene.skin, scene.step
        )
        rise, relief = witness.lie_of(given.ground, planted) if given.setting.ground else (0.0, 0.0)
        relief += given.figures.named()["penetration"] / 2  # coming out of the ground is no harm
        guard, kept = Guard(witness, rise, np.inf if goes_elsewhere else relief), list[Concern]()
        share: Floats = np.ones(len(pose))
        if not insists and result is not stepped:
            planted, share, kept = guard.accept(planted)
            if kept:
                result = given.of(legs.with_tips(planted, anatomy.tips))
        if result is not given:
            followers.follow(planted, followers.following(pose))

        @lru_cache(1)
        def study(measured: Pose) -> Study:
            known = given if measured is pose else result if measured is planted else None
            return known or given.of(legs.with_tips(measured, anatomy.tips))

        missed, reasons = findings.status(start, plans, result)
        reasons[lost] = Reason.NO_FOOTHOLD
        reasons[share < 1] = Reason.KEPT_AS_IT_WAS
        bones, resting = findings.resting(start, plans)
        review, notes = guard.reviewer(kept), self._notes(given, resting, in_place)
        return planted, Outcome(
            missed,
            reasons,
            notes if stepped is given else (*notes, "Steps were added where strips blend."),
            lambda measured: study(measured).figures.named(),
            steps=findings.steps(start, plans, result),
            profiles=lambda every, as_given: findings.profiles(given if as_given else result, resting, every),
            gap=drift(lambda each: legs.with_tips(each, anatomy.tips).heads(bones), planted, missed, resting),
            review=review if stepped is given else lambda each: replace(review(each), changed=True),
            parts=lambda measured: study(measured).figures.by_part(),
            anatomy=findings.described(given.body, pose.skeleton),
        )

    def _study(self, pose: Pose, scene: Scene, anatomy: Anatomy) -> Study:
        ground = scene.grounds.get(self.ground_choice)
        if ground is None and self.ground:
            raise IKError(f'the scene has no ground "{self.ground}". Pick an object or collection with a mesh.')
        said, loops = self._said(anatomy.named, pose, scene), None if self.ends == "auto" else self.ends == "loop"
        left_out, recall = self.leave_out if self.parts == "body" else None, None
        if scene.earlier is not None:
            recall = scene.earlier[Recall] = scene.earlier.get(Recall, Recall()).next()
            ground = recall.known(ground)
        setting = Setting(anatomy, scene.skin, ground, scene.step, said, left_out, loops, recall)
        given = Study(legs.with_tips(pose, anatomy.tips), setting)
        if not given.body.patches:
            raise IKError(f'"{pose.skeleton.name}" has no part left that can touch the ground. Leave out fewer bones.')
        if ground is None or any(each.survey.view.ground for each in given.detectors):
            return given
        if self.ground:
            raise IKError(
                f'the ground "{self.ground}" is nowhere under the feet. '
                "Move or scale it so that it lies under the path, or pick another."
            )
        return Study(given.pose, replace(setting, ground=None))

    def _notes(self, given: Study, resting: Bools, in_place: bool) -> tuple[str, ...]:
        notes = []
        if given.setting.ground is None:
            notes.append("No ground mesh lies under the path, so the feet are on a level floor fitted to the stances.")
        if in_place:
            travels = self.in_place == "root_motion"
            notes.append("The clip walks in place; " + ("it now travels." if travels else "it stays there."))
        if not resting.any():
            notes.append("No foot is ever planted. Key the legs' Contact if one should be.")
        return tuple(notes)

    def _said(self, named: list[Leg], pose: Pose, scene: Scene) -> Said:
        keys = {leg.foot: leg.contact for leg in named}
        if self.parts == "body":
            keys |= {pose.skeleton.names[pose.skeleton.index(each.bone)]: each.contact for each in self.touches}
        contacts = {
            name: scene.sample(each) > PLANTED_ABOVE
            for name, each in keys.items()
            if isinstance(each, Keys) or each > 0
        }
        return Said(contacts, scene.sample(self.sliding) > PLANTED_ABOVE)

    def _options(self, named: list[Leg], pose: Pose, scene: Scene) -> Options:
        numbers = (self.align, self.slope_limit, self.heel_lift, self.max_drop, self.body_tilt)
        align, slope_limit, heel_lift, max_drop, body_tilt = map(scene.sample, numbers)
        feet, marks = [leg.foot for leg in named], []
        for each in self.footprints:
            if each.foot not in feet:
                raise IKError(f'a footprint is for "{each.foot}", which is no foot. {suggestion(each.foot, feet)}')
            frame = round((each.frame - scene.frames[0]) / (scene.step * scene.fps))
            marks.append(Mark(feet.index(each.foot), frame, scene.locate(each.place, pose)))
        travels, pinned = self.in_place == "root_motion", self.ends == "pinned"
        return Options(align, slope_limit, heel_lift, max_drop, body_tilt, travels, pinned, marks)


def legs_of(controls: ControlRig) -> list[Leg]:
    return [Leg(foot, hip, knee, toe[0]) for hip, knee, foot, *toe in (limb.bones for limb in controls.limbs) if toe]
