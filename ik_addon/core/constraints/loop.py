"""A game's loop from a capture: one cycle, closed, straight and planted."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from ..arrays import Floats, inverted
from ..body import followers
from ..body.binding import on_bound_skeleton
from ..body.symmetry import Symmetry, symmetry_of
from ..errors import IKError
from ..locomotion import cycles, seams
from ..locomotion.seams import Carriers, Course, level
from ..outcome import Outcome, Reason
from ..pose import Pose
from ..recut import Recut, played_at, restaged
from ..scene import Scene
from ..settings import Choice, Count, Flag
from .foot_plant import FootPlant

DIRECTIONS = (
    ("nearest", "Straight ahead, back, sideways or diagonally, whichever it nearly does"),
    ("ahead", "Straight ahead"),
    ("back", "Straight back"),
    ("left", "To the character's left"),
    ("right", "To its right"),
    ("keep", "It turns and climbs as the clip does, and is not straightened"),
)
FEET = (
    ("left", "As the left foot lands"),
    ("right", "As the right foot lands"),
    ("keep", "On the cycle's first frame"),
)
# Eighths of a turn from ahead, toward the left.
COMPASS = ("ahead", "ahead and left", "left", "back and left", "back", "back and right", "right", "ahead and right")
DIAGONAL = np.radians(10)  # a body is seldom square to its path, so only a course this near a diagonal is taken for one
DRIFT = 0.1  # sizes a second: a body that is slower shuffles, and does not walk
FORCED = 0.3  # sizes: a joint that ends further from its start takes a visibly other path in the loop
FRAME = 1_000_000


@dataclass(frozen=True)
class Cycle:
    """Make a loop of the clip's best cycle: closed in pose and speed, straight and level, with planted feet"""

    type_name: ClassVar[str] = "loop"
    label: ClassVar[str] = "Loop"
    whole_clip: ClassVar[bool] = True
    reads_skins: ClassVar[bool] = True
    changes_lengths: ClassVar[bool] = True

    find: Annotated[bool, Flag("Find the best cycle among the frames; else close them as they are")] = True
    first: Annotated[int, Count("First frame to use; with the last at zero too, the whole clip", low=-FRAME)] = 0
    last: Annotated[int, Count("Last frame to use", low=-FRAME)] = 0
    direction: Annotated[str, Choice("Which way the loop travels, while the body faces front", DIRECTIONS)] = "nearest"
    starts: Annotated[str, Choice("Where the loop starts. Loops that start alike can be blended", FEET)] = "left"
    plant: Annotated[bool, Flag("Plant the feet across the seam, on a level floor", advanced=True)] = True

    @on_bound_skeleton
    def solve(self, pose: Pose, scene: Scene) -> tuple[Pose, Outcome]:
        """The pose that is returned plays the loop over and over, for the preview. The recut has it once."""
        symmetry = symmetry_of(pose, scene.skin)
        anatomy, stage = symmetry.anatomy, pose.to_world[0]
        cycle, span, is_authored = self._cut(pose, scene, symmetry)
        phases, carriers = np.linspace(0.0, 1.0, len(cycle)), Carriers.of(cycle, anatomy)
        lefts = symmetry.lefts(cycle)
        taken = seams.course_of(cycle, anatomy, np.unwrap(np.arctan2(lefts[:, 1], lefts[:, 0])))
        # The climb comes out about the middle of the cycle, so that the feet stay at their floor's mean height.
        back = inverted(Course(0j, rise=-taken.rise / 2 * (self.direction != "keep")).at(np.ones(1)))
        in_place = carriers.moved(cycle, back @ inverted(taken.at(phases)), stage)
        gap = seams.gap_of(in_place, [each for each in anatomy.joints if each < len(pose.skeleton)])
        in_place = seams.closed(in_place, scene.step)
        seconds = (len(cycle) - 1) * scene.step
        course, placing, way = self._course(in_place, taken, symmetry, seconds, is_authored)
        in_place = carriers.moved(in_place, placing, stage)

        def travelling(standing: Pose, laps: Floats) -> Pose:
            motion = course.at(laps) @ inverted(course.at(np.zeros(1)))
            return carriers.moved(standing, motion, stage, motion)

        planted, foot, start = self._planted(travelling(in_place, phases), scene, symmetry)
        in_place = carriers.moved(planted, course.at(np.zeros(1)) @ inverted(course.at(phases)), stage)
        in_place, count = seams.closed(in_place, scene.step, in_speed=False), len(cycle) - 1
        steps = np.arange(max(len(pose), len(cycle)))
        repeated = travelling(in_place[(start + steps) % count], steps / count)
        followers.follow(repeated, followers.following(pose))

        spacing, order = scene.step * scene.fps, (start + steps[: count + 1]) % count
        frames = round(scene.frames[0]) + spacing * steps[: count + 1]
        times = np.minimum(np.interp(order, (0, count), span), len(pose) - 1)
        first, last = (scene.frames[0] + spacing * np.array(span)).round(2)
        note = f"The loop is frames {first:.9g} to {last:.9g} of the clip. It takes {seconds:.2f} s, {way}"
        is_forced = (gap > FORCED * anatomy.size) & np.isin(np.arange(len(pose)), np.round(span).clip(0, len(pose) - 1))
        return restaged(repeated[: len(pose)], pose.to_world), Outcome(
            gap * is_forced,
            np.where(is_forced, Reason.ENDS_UNLIKE, Reason.REACHED),
            (note + (f', and starts as "{foot}" lands.' if foot else "."),),
            figures={"gap closed": round(gap, 7)},
            recut=Recut(repeated[: count + 1], frames, times, span),
        )

    def _cut(self, pose: Pose, scene: Scene, symmetry: Symmetry) -> tuple[Pose, tuple[float, float], bool]:
        """The cycle on whole frames, its ends as indices in the clip, and whether it was made as a loop."""
        is_whole = self.first == self.last == 0
        inside = np.flatnonzero(is_whole | (np.abs(scene.frames - (self.first + self.last) / 2) < self._reach))
        if len(inside) < 5:
            raise IKError(
                f"a loop needs five frames or more, and has {len(inside)}. "
                f"Give it more of the clip's frames, {scene.frames[0]:g} to {scene.frames[-1]:g}."
            )
        given, offset = pose[inside[0] : inside[-1] + 1], float(inside[0])
        if (authored := cycles.as_loop(given, symmetry.anatomy)) or not self.find:
            cycle = (authored or given).precise()
            return cycle, (offset, offset + len(cycle) - 1), authored is not None
        every = max(round(1 / (cycles.RATE * scene.step)), 1)
        sampled = given[::every].precise()
        found = cycles.best_cycle(
            cycles.track_of(sampled, symmetry.anatomy, symmetry.lefts(sampled), every * scene.step)
        )
        if found is None:
            first, last = scene.frames[inside[[0, -1]]]
            raise IKError(
                f"frames {first:g} to {last:g} have no cycle: no stride repeats, and no pose is held. "
                "To close some frames anyway, give them as --frames, or turn off Find."
            )
        start, end = (offset + every * each for each in found)
        # Where several samples make a frame of the timeline, a whole number of those lets it loop there too.
        samples = 1 / (scene.step * scene.fps)
        unit = round(samples) if abs(samples - round(samples)) < 0.01 else 1
        count = max(round((end - start) / unit), -(-4 // unit)) * unit
        return played_at(pose, np.linspace(start, end, count + 1)), (start, end), False

    @property
    def _reach(self) -> float:
        return (self.last - self.first) / 2 + 0.01

    def _course(
        self, in_place: Pose, taken: Course, symmetry: Symmetry, seconds: float, is_authored: bool
    ) -> tuple[Course, Floats, str]:
        """The loop's course, the motion that takes a cycle from the origin to its start, and the course in words."""
        size, centre, front = symmetry.anatomy.size, level(symmetry.centre), -1j * level(symmetry.left)
        is_idle = abs(taken.velocity) < size * max(cycles.NOWHERE, DRIFT * seconds)
        facing = -1j * level(symmetry.lefts(in_place[:-1]).mean(0))
        bearing = float(np.angle(taken.velocity * np.conj(facing)))
        eighths = round(bearing / (np.pi / 4))
        if self.direction in COMPASS:
            eighths = COMPASS.index(self.direction)
        elif abs(bearing - eighths * np.pi / 4) > DIAGONAL:
            eighths = 2 * round(bearing / (np.pi / 2))
        heading = float(np.angle(front * np.conj(facing)))
        if self.direction != "keep" and not is_idle:
            heading += eighths * np.pi / 4 - bearing
        placing = Course(centre - np.exp(1j * heading) * level(in_place[:-1].heads(symmetry.anatomy.hips).mean((0, 1))))
        placing = placing._replace(heading=heading)
        if is_authored and is_idle and abs(taken.start - centre) < size:  # its stance and its place are the animator's
            placing = Course(taken.start)
        course, way = Course(centre, taken.velocity * np.exp(1j * heading) * (not is_idle)), COMPASS[eighths % 8]
        if self.direction == "keep":
            course, way = course._replace(turn=taken.turn, rise=taken.rise), "as the clip does"
        speed = abs(course.velocity) / seconds
        return (
            course,
            placing.at(np.zeros(1)),
            "stays in place" if is_idle else f"travels {way} at {speed:.3g} a second",
        )

    def _planted(self, cycle: Pose, scene: Scene, symmetry: Symmetry) -> tuple[Pose, str, int]:
        """The cycle with its feet planted, the foot on which the loop starts, and the frame on which that lands."""
        figure, count = symmetry.figure, len(cycle) - 1
        if figure is None or (self.starts == "keep" and not self.plant):
            return cycle, "", 0
        planting = FootPlant(parts="body", ends="loop")
        if figure.is_control_rig:
            pelvis = cycle.skeleton.names[figure.anatomy.carriers[0]]
            planting = replace(planting, parts="feet", legs=tuple(figure.anatomy.named), pelvis=pelvis)
        floor = Scene(scene.step * scene.fps * np.arange(len(cycle)), scene.fps, skin=scene.skin, memory={})
        planted, outcome = planting.solve(cycle, floor)
        leg = figure.legs[0][self.starts == "right"]
        foot = figure.anatomy.named[[each.ankle for each in figure.anatomy.legs].index(leg.end)].foot
        is_down = np.isin(
            np.arange(count), [n % count for each in outcome.steps if each.foot == foot for n in each.frames]
        )
        landings = np.flatnonzero(is_down & ~np.roll(is_down, 1))
        if self.starts == "keep" or not len(landings):
            return planted if self.plant else cycle, "", 0
        # A scuff in mid-swing is no step: take the landing that the longest stance follows.
        start = max(landings, key=lambda frame: np.roll(is_down, -frame).argmin())
        return planted if self.plant else cycle, foot, int(start)
