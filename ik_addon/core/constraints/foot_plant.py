"""Foot planting: feet that slide, float or sink end up still on the real ground."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from ..body.controls import ControlRig
from ..errors import IKError, suggestion
from ..feet import anatomy, figures, legs, takes
from ..feet.body import Body, leg_length, measure_soles
from ..feet.clip import Planting
from ..feet.legs import Leg
from ..feet.plant import Options, Planted
from ..feet.terrain import Terrain
from ..ground import Ground, level
from ..outcome import Outcome, Profile, Reason, drift
from ..pose import Pose
from ..scene import Scene
from ..settings import Angle, BoneName, Choice, Count, Factor, Items, Length, Meshes, Picker
from ..values import GroundChoice, Keys, Number, Place

PLANTED_ABOVE = 0.9
TOLERANCE = 0.003  # of a leg's length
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
class FootPlant:
    """Keep planted feet still on the ground, and carry the body over it"""

    type_name: ClassVar[str] = "foot_plant"
    whole_clip: ClassVar[bool] = True

    ground: Annotated[str, Meshes("What to stand on; empty for the visible meshes that are not the character's")] = ""
    ignore: Annotated[str, Meshes("Decoration to leave out of the ground")] = ""
    in_place: Annotated[str, Choice("What becomes of a clip that walks in place", IN_PLACE)] = "treadmill"
    align: Annotated[Number, Factor("How far planted feet tilt with the surface")] = 1.0
    slope_limit: Annotated[
        Number, Angle("Feet tilt no further than this", low=0.0, high=math.pi / 2, advanced=True)
    ] = math.radians(35)
    heel_lift: Annotated[
        Number, Angle("How far a heel may lift before the pelvis drops", low=0.0, high=math.pi / 3, advanced=True)
    ] = math.radians(35)
    max_drop: Annotated[
        Number, Length("Most that the pelvis sinks so that a foot reaches; zero for no cap", advanced=True)
    ] = 0.0
    body_tilt: Annotated[
        Number, Factor("How far a body with more than two legs tilts with the ground", advanced=True)
    ] = 1.0
    pelvis: Annotated[str, BoneName("Bone that carries the body; empty to find it", advanced=True)] = ""
    legs: Annotated[tuple[Leg, ...], Items("The legs to plant; none to find them", Leg)] = ()
    footprints: Annotated[tuple[Footprint, ...], Items("Stances that are placed by hand", Footprint)] = ()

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
        return replace(self, legs=tuple(mapped), pelvis=self.pelvis or controls.body)

    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        named = anatomy.find_legs(pose, scene.skin, self.legs)
        tips = legs.tip_bones(pose.skeleton, named)
        given = legs.with_tips(pose, tips)
        bones = legs.resolve(given[:: len(given) // takes.PART + 1], named)
        size, joints = leg_length(given, bones), [joint for leg in bones for joint in leg.joints]
        spans = takes.unbroken(given, joints, size)
        longest = max(spans, key=lambda span: span.stop - span.start)
        soles = measure_soles(given[longest][: takes.PART], bones, scene.skin, size, scene.step)
        body = Body(soles, anatomy.find_body(given, scene.skin, bones, self.pelvis), size)

        ground = scene.grounds.get(self.ground_choice)
        if ground is None and self.ground:
            raise IKError(f'the scene has no ground "{self.ground}". Pick an object or collection with a mesh.')
        may_loop = ground is None or not ground.moves
        options = self._options(named, pose, scene)
        # A lone frame before a cut is a reference pose.
        spans = [span for span in spans if span is longest or span.stop - span.start > 1]
        ground, solved, results, notes = self._plant(
            Planting(given, spans, body, options, scene.step, may_loop), ground
        )

        missed, reasons = np.zeros(len(pose)), np.zeros(len(pose), int)
        for result in results:
            missed[result.frames] = result.missed
            reasons[result.frames] = np.select(
                [result.groundless, result.missed > TOLERANCE * size], [Reason.NO_GROUND, Reason.OUT_OF_REACH]
            )
        tracks = [track for result in results for track in result.tracks]
        terrain = Terrain(ground, np.arange(len(pose)), size)

        def gauge(measured: Pose) -> dict[str, float]:
            return figures.measure(legs.with_tips(measured, tips), tracks, terrain)

        def profiles(every: int, as_given: bool) -> list[Profile]:
            return [
                figures.profile(given if as_given else solved, leg.foot, track, terrain, every)
                for result in results
                for leg, track in zip(named, result.tracks, strict=True)
            ]

        if any(result.in_place for result in results):
            notes.append(
                "The clip walks in place; " + ("it now travels." if options.root_motion else "it stays there.")
            )
        if not any(track.planted.any() for track in tracks):
            notes.append("No foot is ever planted. Key the legs' Contact if one should be.")
        steps = tuple(replace(step, foot=named[leg].foot) for result in results for leg, step in result.steps)
        ankles, standing = [leg.ankle for leg in bones], np.zeros((len(pose), len(bones)), bool)
        for result in results:
            standing[result.frames] = np.column_stack([track.planted for track in result.tracks])
        planted = legs.without_tips(solved, pose.skeleton)
        gap = drift(lambda each: legs.with_tips(each, tips).heads(ankles), planted, missed, standing)
        return planted, Outcome(missed, reasons, tuple(notes), gauge, steps=steps, profiles=profiles, gap=gap)

    def _options(self, named: list[Leg], pose: Pose, scene: Scene) -> Options:
        numbers = (self.align, self.slope_limit, self.heel_lift, self.max_drop, self.body_tilt)
        align, slope_limit, heel_lift, max_drop, body_tilt = map(scene.sample, numbers)
        keyed = [
            scene.sample(leg.contact) > PLANTED_ABOVE if isinstance(leg.contact, Keys) or leg.contact > 0 else None
            for leg in named
        ]
        feet, prints = [leg.foot for leg in named], []
        for each in self.footprints:
            if each.foot not in feet:
                raise IKError(f'a footprint is for "{each.foot}", which is no foot. {suggestion(each.foot, feet)}')
            frame = round((each.frame - scene.frames[0]) / (scene.step * scene.fps))
            prints.append((feet.index(each.foot), frame, scene.locate(each.place, pose)))
        return Options(
            align, slope_limit, heel_lift, max_drop, body_tilt, self.in_place == "root_motion", keyed, prints
        )

    def _plant(self, planting: Planting, ground: Ground | None) -> tuple[Ground, Pose, list[Planted], list[str]]:
        """Plant on `ground`, or on a level floor if the user chose none and none is under the path."""
        if ground is not None:
            solved, results = planting.on(ground)
            if any(result.grounded for result in results):
                return ground, solved, results, []
            if self.ground:
                raise IKError(
                    f'the ground "{self.ground}" is nowhere under the feet. '
                    "Move or scale it so that it lies under the path, or pick another."
                )
            del solved  # an hour of frames is too large to hold twice
        floor = level(float(np.median(planting.floor_heights())))
        note = "No ground mesh lies under the path, so the feet are on a level floor fitted to the stances."
        return floor, *planting.on(floor), [note]


def legs_of(controls: ControlRig) -> list[Leg]:
    return [Leg(foot, hip, knee, toe[0]) for hip, knee, foot, *toe in (limb.bones for limb in controls.limbs) if toe]
