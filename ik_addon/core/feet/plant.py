"""Planting one take: contacts, footholds, locks, swings, pelvis and legs, in that order."""

from dataclasses import dataclass, replace

import numpy as np

from .. import limb, quaternions
from ..arrays import LEVEL, UP, Bools, Floats, bridged, norm, runs, transform
from ..ground import Ground
from ..pose import Pose
from . import pelvis, placement, stances, swing, travel
from .body import Body
from .contacts import Contacts, find_contacts
from .figures import Track
from .foot import Foot
from .placement import Placement
from .stances import Walker
from .takes import Take
from .terrain import STEP_UP, Terrain


@dataclass(frozen=True, eq=False)
class Options:
    """The settings, with one value for each frame of the clip."""

    align: Floats
    slope_limit: Floats
    heel_lift: Floats
    max_drop: Floats
    body_tilt: Floats
    root_motion: bool
    keyed: list[Bools | None]  # per leg, the frames that the user marked as planted


@dataclass(frozen=True, eq=False)
class Planted:
    pose: Pose
    missed: Floats
    groundless: Bools
    grounded: bool  # whether any foot met the ground
    tracks: list[Track]
    in_place: bool


class Planter:
    """Holds one take while the stages work on it."""

    def __init__(self, take: Take, body: Body, options: Options, step: float) -> None:
        self.take, self.body, self.options, self.step = take, body, options, step
        self.pose = take.pose
        self._track_feet()
        keyed = [None if keys is None else keys[take.frames] for keys in options.keyed]
        soles = [foot.points for foot in self.feet]
        self.contacts: Contacts = find_contacts(soles, body.hips(self.pose), body.size, step, keyed)
        self.stances = stances.in_order(self.feet, self.contacts.planted, body.size)

    def floor_heights(self) -> Floats:
        """The height of the clip's own floor at each stance, or at its lowest if there is none."""
        heights = [self.feet[stance.leg].points[stance.flattest, :, 2].min() for stance in self.stances]
        return np.array(heights or [min(foot.points[..., 2].min() for foot in self.feet)])

    def plant(self, ground: Ground) -> Planted:
        self.pose = self.take.pose.copy()
        self._track_feet()
        self.terrain = Terrain(ground, self.take.frames, self.body.size)
        belt, in_place = self._travel()
        placements = placement.plan(self.feet, self.stances, self._walker(), self.terrain, belt, self.step)
        self.places = [[each for each in placements if each.stance.leg == leg] for leg in range(len(self.feet))]
        self.ceilings = [self._ceilings(leg, placements) for leg in range(len(self.feet))]
        missed = self._pose_legs(*self._fit())

        own, groundless = self.take.own, np.zeros(len(self.pose), bool)
        tracks = []
        for sole, places, planted, ceilings in zip(
            self.body.soles, self.places, self.contacts.planted, self.ceilings, strict=True
        ):
            to_world = np.tile(np.eye(4), (len(planted), 1, 1))
            for place in places:
                to_world[place.stance.span] = place.to_world
                groundless[place.stance.span] |= not place.grounded
            tracks.append(Track(sole, self.take.frames[own], planted[own], ceilings[own], to_world[own]))
        grounded = any(place.grounded for place in placements) or not placements
        return Planted(self.pose[own], missed[own], groundless[own], grounded, tracks, in_place)

    def _setting(self, values: Floats) -> Floats:
        return values[self.take.frames]

    def _track_feet(self) -> None:
        self.given = [sole.track(self.pose) for sole in self.body.soles]
        self.centre = self.body.hips(self.pose).mean(1)
        upright = travel.levelling(self.pose.to_world, [foot.points for foot in self.given], self.centre)
        self.feet = self.given if upright is None else [foot.carried(upright) for foot in self.given]

    def _walker(self) -> Walker:
        tops = self.pose.heads([joint for leg in self.body.legs for joint in leg.joints])[..., 2].max(1)
        standing = np.quantile(tops - np.min([foot.points[..., 2].min(1) for foot in self.feet], axis=0), 0.1)
        return Walker(self.terrain, float(np.clip(0.9 * standing, 0.25 * self.body.size, 0.8 * self.body.size)))

    def _travel(self) -> tuple[Floats | None, bool]:
        """Add root motion and the ride on platforms. Returns the treadmill, if the clip stays on one."""

        def ride() -> tuple[Floats | None, bool]:
            return travel.ride(self.feet, self.stances, self._walker(), self.terrain, self.centre, self.step)

        carry, rides = ride() if self.terrain.ground.moves else (None, False)
        belt = None if rides else travel.treadmill(self.contacts, self.centre, self.body.size, self.step)
        in_place = belt is not None
        if belt is not None and self.options.root_motion:
            self._carry_root(travel.rigid(quaternions.IDENTITY, self.centre, belt[self.take.own.start] - belt))
            belt, carry = None, ride()[0] if self.terrain.ground.moves else None
        if carry is not None:
            self._carry_root(carry)
        return belt, in_place

    def _carry_root(self, motion: Floats) -> None:
        for root in {self.pose.skeleton.lineage(bone)[0] for bone in self.body.carriers}:
            self.pose.carry(root, motion)
        self._track_feet()

    def _ceilings(self, leg: int, everyone: list[Placement]) -> Floats:
        """Where a foot's casts start: above its stance, or above the higher of the two around a swing."""
        ceilings = np.full(len(self.pose), np.nan)
        for place in self.places[leg] or everyone:
            ceilings[place.stance.span] = place.ceilings
        known = np.isfinite(ceilings)
        if not known.any():
            return self.feet[leg].points[..., 2].min(1) + STEP_UP * self.body.size
        for span in runs(~known):
            ceilings[span] = np.nanmax(ceilings[max(span.start - 1, 0) : span.stop + 1])
        return ceilings

    def _place(self, leg: int, free: Foot) -> tuple[Foot, Floats, Floats]:
        """Settle a foot's stances and join them; see `swing.join` for the result."""
        sole = self.body.soles[leg]
        shift, turn = np.zeros((2, len(self.pose), 3))
        for place in self.places[leg]:
            span, frame = place.stance.span, self.take.frames[place.stance.flattest]
            align, steepest = self.options.align[frame] * (sole.length > 0), self.options.slope_limit[frame]
            held = placement.settle(free, place, sole.links, self.terrain, align, steepest, self.step)
            shift[span] = held.ankle - free.ankle[span]
            turn[span] = quaternions.to_vector(quaternions.multiply(held.turn, quaternions.inverse(free.turn[span])))
        planted, lift = self.contacts.planted[leg], self.contacts.lift[leg]
        swings = swing.Swings(free, planted, shift, turn, lift, self.ceilings[leg], sole.links)
        return swing.join(swings, self.terrain, self.step)

    def _fit(self) -> tuple[list[Foot], Floats, Floats]:
        """Where the feet go, how the body moves `(frames, 4, 4)`, and each leg's reach."""
        size, step, planted, legs = self.body.size, self.step, self.contacts.planted, range(len(self.feet))
        joints = [self.pose.heads(leg.joints) for leg in self.body.legs]
        reach = np.array([pelvis.reach_of(each) for each in joints])
        own_drop = np.array([each[:, 0, 2] - each[:, -1, 2] for each in joints])
        joined = [self._place(leg, self.feet[leg]) for leg in legs]
        feet = [
            swing.raised(foot, planted[leg], guide, lowest, step) for leg, (foot, guide, lowest) in enumerate(joined)
        ]

        ankles, given = (np.array([foot.ankle for foot in each]) for each in (feet, self.given))
        weights = pelvis.support(planted, step)
        turn = np.tile(quaternions.IDENTITY, (len(self.pose), 1))
        if len(feet) > 2:
            lean = pelvis.lean(ankles, (ankles - given)[..., 2], weights, size, step)
            turn = quaternions.from_vector(lean * self._setting(self.options.body_tilt)[:, None])
        leaning = travel.rigid(turn, self.centre, np.zeros(3))
        shift = pelvis.follow(ankles - transform(leaning, given), weights, step)
        hips = transform(leaning, np.array([each[:, 0] for each in joints])) + shift * LEVEL
        guide = shift[:, 2]

        frames = np.arange(len(self.pose))
        slack = np.zeros_like(reach)
        for leg in legs:
            # A swinging foot gives way to the body, more so the further it is from a stance.
            marks = np.flatnonzero(planted[leg])
            slack[leg] = np.inf
            if len(marks):
                after = marks[np.minimum(np.searchsorted(marks, frames), len(marks) - 1)]
                before = marks[np.maximum(np.searchsorted(marks, frames, "right") - 1, 0)]
                slack[leg] = 2.0 * size * (np.minimum(np.abs(after - frames), np.abs(frames - before)) * step) ** 2

        max_drop, lowest = self._setting(self.options.max_drop), np.full(len(frames), -np.inf)
        lifts = []
        for leg in legs:
            slopes = np.zeros((len(frames), 2))
            for place in self.places[leg]:
                slopes[place.stance.span] = place.foothold.slope
            most = self._setting(self.options.heel_lift) * (self.body.soles[leg].length > 0)
            angles, lifted = pelvis.heel_lifts(feet[leg], most, slopes)
            lifts.append((angles, pelvis.headroom(hips[leg], lifted, reach[leg], own_drop[leg])))
        highest = np.min([rooms.max(0) + slack[leg] for leg, (_, rooms) in enumerate(lifts)], axis=0)
        rise = pelvis.height(guide, highest, lowest, max_drop, step)
        for leg, (angles, rooms) in enumerate(lifts):
            heel = pelvis.heel_needed(angles, rooms, rise, planted[leg], step)
            if heel.any():
                joined[leg] = self._place(leg, self.feet[leg].rolled(heel))
                feet[leg] = swing.raised(joined[leg][0], planted[leg], *joined[leg][1:], step)

        rooms = pelvis.headroom(hips, np.array([foot.ankle for foot in feet]), reach, own_drop)
        rise = pelvis.height(guide, (rooms + slack).min(0), lowest, max_drop, step)
        for leg, (foot, wanted, bound) in enumerate(joined):
            reachable = rise - pelvis.headroom(hips[leg], foot.ankle, reach[leg], own_drop[leg])
            feet[leg] = swing.raised(foot, planted[leg], wanted, np.maximum(bound, reachable), step)
        return feet, travel.rigid(turn, self.centre, shift * LEVEL + rise[:, None] * UP), reach

    def _pose_legs(self, feet: list[Foot], motion: Floats, reach: Floats) -> Floats:
        """Move the body and turn the legs. Returns how far a planted ankle is off, on each frame."""
        pose, space = self.pose, self.pose.to_world[:, :3, :3]
        ends = [[leg.ankle, *leg.toes] for leg in self.body.legs]
        rotations = [quaternions.from_matrix(pose.matrices(bones)) for bones in ends]
        for bone in self.body.carriers:
            pose.carry(bone, motion)
        missed = np.zeros(len(pose))
        for index, (sole, foot) in enumerate(zip(self.body.soles, feet, strict=True)):
            leg, target = sole.leg, foot.ankle
            hip, start = pose.heads(leg.joints[:1])[:, 0], pose.rotation[:, leg.joints].copy()
            turns = [quaternions.seen_from(turn, space) for turn in (foot.turn, *[foot.toe_turn] * len(leg.toes))]
            # Vertices that partly follow the shin do not go quite where the plan has them.
            above = foot.points[..., 2] - foot.points[..., 2].min(1, keepdims=True)
            bearing = np.exp(-above / (0.01 * self.body.size))
            for _ in range(3):
                pose.rotation[:, leg.joints] = start
                limb.reach(pose, leg.joints, leg.hinges, pelvis.within_reach(hip, target, reach[index] * 1.0005))
                for bone, turn, rotation in zip(ends[index], turns, np.moveaxis(rotations[index], 1, 0), strict=True):
                    pose.orient(bone, quaternions.multiply(turn, rotation))
                posed = sole.track(pose)
                off = foot.points - posed.points - (foot.ankle - posed.ankle)[:, None]
                aim = foot.ankle + (off * bearing[..., None]).sum(1) / bearing.sum(1)[:, None]
                target, settled = aim, norm(aim - target).max() < 1e-4 * self.body.size
                if settled:
                    break
            missed = np.maximum(missed, norm(posed.ankle - target) * self.contacts.planted[index])
        return missed
