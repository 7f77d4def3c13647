"""Foot planting: feet that slide, float or sink end up still on the real ground."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import LEVEL, Floats
from ..body import followers, legs
from ..body.anatomy import Anatomy, anatomy_of
from ..body.binding import on_bound_skeleton
from ..body.controls import ControlRig
from ..body.deforming import on_deforming_body
from ..body.legs import Leg
from ..contacts import findings
from ..contacts import tolerances as tol
from ..contacts.contact import ContactOverrides, Mark
from ..contacts.guard import Guard, mending
from ..contacts.plan import Options
from ..contacts.planting import ClipAnalysis, Setting, mended, regrounded
from ..contacts.reasons import REASONS, explaining
from ..contacts.warm import WarmStart
from ..errors import IKError, suggestion
from ..geometry.solid import Solid
from ..geometry.table import PlaneTable
from ..ground import Ground
from ..inspection import Finding, Inspection, Limits
from ..locomotion import blends
from ..locomotion.fitting import with_fitted_steps
from ..measure.harm import HarmMeter
from ..outcome import Concern, Fault, Outcome, Reason
from ..pose import Pose
from ..scene import Scene
from ..self_contact.own_clip import with_self_collision
from ..sets import staging
from ..sets.outcome import on_set
from ..settings import Angle, BoneName, Choice, Count, Factor, Flag, Items, Length, Meshes, Picker, Text
from ..values import GroundChoice, Keys, Number, Place

PLANTED_ABOVE = 0.9
PROBES = 500  # frames on which the ground is looked for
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
TRUST = (
    ("path", "The body keeps its path, and the steps get longer or shorter"),
    ("steps", "The steps keep their length, and the body travels as far as they go"),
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
    solves_deforming_body: ClassVar[bool] = True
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
    trust: Annotated[str, Choice("What is right where the body travels faster or slower than it steps", TRUST)] = "path"
    no_sliding: Annotated[bool, Flag("Nothing slides on purpose, apart from where Sliding is keyed")] = False
    airborne: Annotated[Number, Factor("Key above 0.9 where the body is off the ground on purpose", advanced=True)] = (
        0.0
    )
    max_slide: Annotated[Number, Length("Mean slide past which a clip needs a look; zero for 5 mm", advanced=True)] = (
        0.0
    )
    max_worst_slide: Annotated[Number, Length("The same for the worst slide; zero for 20 mm", advanced=True)] = 0.0
    max_float: Annotated[Number, Length("The same for float; zero for 10 mm", advanced=True)] = 0.0
    max_penetration: Annotated[Number, Length("The same for penetration; zero for 5 mm", advanced=True)] = 0.0
    self_collision: Annotated[bool, Flag("Arms stay out of the body and of each other, and so do legs")] = False
    soft_parts: Annotated[
        str,
        Text("Bones whose skin limbs may pass through: names or patterns such as skirt*, with commas", advanced=True),
    ] = ""

    touch: Annotated[
        str, Meshes("What the body is meant to sit on, lean on or hold: objects, or another character")
    ] = ""

    @property
    def ground_choice(self) -> GroundChoice:
        return GroundChoice(self.ground, self.ignore, self.touch)

    def on_controls(self, controls: ControlRig) -> Self:
        known, mapped = {leg.foot: leg for leg in legs_of(controls)}, []
        for leg in self.legs or known.values():
            usual = known.get(controls.joint_name(leg.foot), leg)
            names: Any = {
                part: controls.joint_name(getattr(leg, part)) or getattr(usual, part)
                for part in ("foot", "hip", "knee", "toe")
            }
            mapped.append(replace(leg, **names))
        return replace(
            self,
            legs=tuple(mapped),
            pelvis=controls.joint_name(self.pelvis or controls.body),
            footprints=tuple(replace(each, foot=controls.joint_name(each.foot)) for each in self.footprints),
            touches=tuple(replace(each, bone=controls.joint_name(each.bone)) for each in self.touches),
        )

    @on_deforming_body
    @on_bound_skeleton
    @with_self_collision
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        if (last := (scene.earlier or {}).get(FootPlant)) and (draft := last.drafted(self, pose, scene)):
            return draft
        anatomy = anatomy_of(pose, scene.skin, self.legs, self.pelvis, needs_legs=self.parts == "feet")
        options = self._options(anatomy.named, pose, scene)
        tipped = legs.with_tips(pose, anatomy.tips).frozen()
        stage = staging.Stage(scene.grounds.get(self.ground_choice), tipped, anatomy, scene.step)
        given = ClipAnalysis(tipped, self._setting(pose, scene, anatomy, stage))
        if self.only_measures:
            faults = (Fault(each, REASONS[each.kind]) for each in given.inspection.faults)
            outcome = replace(
                Outcome.reached(len(pose)),
                notes=self._notes(given),
                inspect=_inspecting(given, {pose: given.inspection}),
            )
            outcome = outcome.with_faults(faults)
            if solids := self._solids(stage, tipped):
                return on_set(given, pose, pose, outcome, lambda each: REASONS[each.kind], solids, only_measures=True)
            return pose, outcome
        if not given.body.patches:
            raise IKError(f'"{pose.skeleton.name}" has no part left that can touch the ground. Leave out fewer bones.')

        base, notes = regrounded(given, self.trust == "steps")
        if scene.blending is not None:
            meant = scene.sample(self.sliding) > PLANTED_ABOVE
            if stepped := blends.with_steps(base, scene.blending & ~meant):
                base, notes = base.of(stepped), [*notes, "Steps were added where strips blend."]
        start, lost = base, np.zeros(len(pose), bool)
        if self.fit_steps and given.setting.ground:
            start, lost, _ = with_fitted_steps(base, options.root_motion)

        travels = options.root_motion and any(each.belt is not None for each in base.detectors)
        plans, goes_elsewhere = start.plans(options), travels or start is not base
        # What the user has placed or keyed by hand is meant, however far it moves the body.
        insists = not self.guard or bool(goes_elsewhere or self.footprints or given.setting.overrides.contacts)
        result = start.solved(plans, options) if insists else mended(start, options, plans, is_new=base is not given)
        if start is not base:
            result = mended(given.of(result.pose), options, is_new=True)
        if stage.on_ground is not None:
            result = given.of(stage.eased(result.pose))
        planted = pose.copy() if result is given else result.pose.of_first(pose.skeleton)
        whole = HarmMeter(given.frozen.of_first(pose.skeleton), scene.skin, scene.step)
        meter = whole if base is given else HarmMeter(base.frozen.of_first(pose.skeleton), scene.skin, scene.step)
        rise, relief = meter.lie_of(given.ground, result.frozen) if given.setting.ground else (0.0, 0.0)
        relief += base.inspection.figures["penetration"] / 2  # coming out of the ground is no harm
        needed = mending(base.inspection, findings.gross(start, plans), scene.step)
        guard, kept = Guard(meter, rise, np.inf if goes_elsewhere else relief, needed), list[Concern]()
        share: Floats = np.ones(len(pose))
        if not insists and result is not base:
            planted, share, kept = guard.accept(planted, result.frozen)
            if kept:
                result = given.of(legs.with_tips(planted, anatomy.tips))
        if result is not given:
            followers.follow(planted, followers.following(pose))

        reasons = np.select([share < 1, lost], [Reason.KEPT_AS_IT_WAS, Reason.NO_FOOTHOLD], Reason.REACHED)
        notes += ["The clip walked in place, and now travels."] * travels
        outcome = Outcome(
            np.zeros(len(pose)),
            reasons,
            (*self._notes(result), *notes),
            _inspecting(given, {pose: given.inspection, planted: result.inspection}),
            steps=findings.steps(start, plans, result),
            review=guard.reviewer(kept, whole),
            anatomy=findings.described(given.body, pose.skeleton),
        )
        reason = explaining(start.detectors, plans, len(pose))
        outcome = outcome.with_faults(Fault(each, reason(each)) for each in result.inspection.faults)
        if solids := self._solids(stage, result.frozen):
            (scene.earlier or {}).pop(FootPlant, None)  # a draft knows only the ground
            return on_set(given, pose, planted, outcome, reason, solids, pinned=options.pinned, guards=self.guard)
        if scene.earlier is not None:
            scene.earlier[FootPlant] = _Solved(
                self, scene, WarmStart(given, start, plans, options, result), outcome, reason
            )
        return planted, outcome

    def _solids(self, stage: staging.Stage, planted: Pose) -> list[Solid]:
        return stage.solids(planted) if self.parts == "body" or self.touch else []

    def _setting(self, pose: Pose, scene: Scene, anatomy: Anatomy, stage: staging.Stage) -> Setting:
        ground = stage.underfoot
        if ground is None and self.ground:
            raise IKError(f'the scene has no ground "{self.ground}". Pick an object or collection with a mesh.')
        overrides, loops = (
            self._overrides(anatomy.named, pose, scene),
            None if self.ends == "auto" else self.ends == "loop",
        )
        left_out = self.leave_out if self.parts == "body" else None
        if ground and not _is_under(ground, stage.pose, anatomy):
            if self.ground:
                raise IKError(
                    f'the ground "{self.ground}" is nowhere under the feet. '
                    "Move or scale it so that it lies under the path, or pick another."
                )
            ground = None
        ground = ground and stage.roofed(PlaneTable(ground, anatomy.size))
        chosen = (self.max_slide, self.max_worst_slide, self.max_float, self.max_penetration)
        usual = Limits.usual(anatomy.size, scene.metres)
        limits = Limits(*(float(scene.sample(own).max()) or each for own, each in zip(chosen, usual, strict=True)))
        return Setting(anatomy, scene.skin, ground, scene.step, overrides, left_out, loops, limits, stage.on_ground)

    def _notes(self, result: ClipAnalysis) -> tuple[str, ...]:
        no_ground = "No ground mesh lies under the path, so the feet are on a level floor fitted to the stances."
        return (no_ground,) * (result.setting.ground is None)

    def _overrides(self, named: list[Leg], pose: Pose, scene: Scene) -> ContactOverrides:
        keys = {leg.foot: leg.contact for leg in named}
        if self.parts == "body":
            keys |= {pose.skeleton.names[pose.skeleton.index(each.bone)]: each.contact for each in self.touches}
        contacts = {
            name: scene.sample(each) > PLANTED_ABOVE
            for name, each in keys.items()
            if isinstance(each, Keys) or each > 0
        }
        slides, airborne = (scene.sample(each) > PLANTED_ABOVE for each in (self.sliding, self.airborne))
        return ContactOverrides(contacts, slides, airborne=airborne, nothing_slides=self.no_sliding)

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


def _is_under(ground: Ground, pose: Pose, anatomy: Anatomy) -> bool:
    frames = np.arange(0, len(pose), len(pose) // PROBES + 1)
    heads = pose[frames].heads([leg.ankle for leg in anatomy.legs] or anatomy.joints)
    origins = heads.reshape(-1, 3) * LEVEL + [0.0, 0.0, np.inf]
    return bool(np.isfinite(ground.cast(origins, frames.repeat(heads.shape[1])).heights).any())


def _inspecting(analysis: ClipAnalysis, known: dict[Pose, Inspection]) -> Callable[[Pose], Inspection]:
    """The measure of any pose. That of the `known` ones has been taken."""
    inspector = analysis.setting.inspector
    return lambda pose: known.get(pose) or inspector.inspect(legs.with_tips(pose, inspector.anatomy.tips))


class _Solved(NamedTuple):
    planting: FootPlant
    scene: Scene
    warm: WarmStart
    outcome: Outcome
    reason: Callable[[Finding], Reason]

    def drafted(
        self, planting: FootPlant, pose: Pose, scene: Scene, measures: bool = True
    ) -> tuple[Pose, Outcome] | None:
        """None unless all that has changed is a few of the clip's keys."""
        rest = self.warm.given.pose.skeleton.rest[: len(pose.skeleton)]
        if planting != self.planting or not scene.is_like(self.scene) or not np.array_equal(pose.skeleton.rest, rest):
            return None
        if (found := self.warm.drafted(pose)) is None:
            return None
        result, around = found
        planted = result.of_first(pose.skeleton)
        followers.follow(planted, followers.following(pose))
        if not measures:
            return planted, replace(self.outcome, inspect=None, review=None, is_draft=True)
        before, after = self.warm.measured(pose, result, around)
        inspect = _inspecting(self.warm.given, {pose: before, planted: after})
        outcome = replace(self.outcome, inspect=inspect, review=None, is_draft=True)
        return planted, outcome.with_faults(Fault(each, self.reason(each)) for each in after.faults)


def legs_of(controls: ControlRig) -> list[Leg]:
    """A paw's leg has two knees, which are left to be found."""
    return [
        Leg(
            limb.bones[limb.foot], limb.bones[0], limb.bones[1] * (limb.foot == 2), "".join(limb.bones[limb.foot + 1 :])
        )
        for limb in controls.limbs
        if limb.foot
    ]
