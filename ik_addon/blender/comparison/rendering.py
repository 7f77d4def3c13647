"""Rendering a rig's source beside its bake. It uses the open file up."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils.geometry import convex_hull_2d

from ...core import GroundChoice
from ...core.arrays import LEVEL, UP, Floats, Ints, norm, transform
from ...core.outcome import Step
from ..scene import ground, takes, timing
from ..storage import actions
from . import files, shots
from .figure import Figure, tubes
from .shots import Motion, Shot
from .studio import Studio

COLOURS, FOOTPRINT = ((0.85, 0.25, 0.06), (0.08, 0.35, 0.85)), (0.0, 0.55, 0.1)
PICTURE_WIDTH, FILM_WIDTH = 1500, 800
SAMPLED_FRAMES, FILM_RATE, FILM_SECONDS = 100, 30, 30


@dataclass(frozen=True, eq=False)
class Subject:
    """One bake. It holds no Blender data, so it outlives saving and opening its file."""

    rig: str
    action: str
    frames: Floats
    ground: GroundChoice
    steps: Sequence[Step]
    figures: tuple[dict[str, float], dict[str, float]]  # before and after, in millimetres


def render(subject: Subject, path: Path, width: int | None, folder: Path) -> None:
    """Write a .png or .jpg with before above after, or an .mp4 with them side by side. `folder` is to work in."""
    rig, frames, is_film = bpy.data.objects[subject.rig], subject.frames, path.suffix.lower() == ".mp4"
    rig.ik_stack.live = False  # type: ignore[attr-defined]  # or the source would be shown solved, too
    if rig.animation_data.action != bpy.data.actions[subject.action]:
        takes.play_alone(rig, bpy.data.actions[subject.action])
    timing.unstretch()
    rate = timing.frame_rate() / (frames[1] - frames[0] if len(frames) > 1 else 1)
    every = math.ceil(rate / FILM_RATE - 0.01 if is_film else len(frames) / SAMPLED_FRAMES) or 1
    shown = np.arange(len(frames))[: round(FILM_SECONDS * rate) if is_film else None : every]
    figure = Figure(rig)
    motion = _motion(rig, figure, subject, shown)
    studio = _studio(rig, subject, motion, samples=3 if is_film else 6)
    side = (width or FILM_WIDTH) // 4 * 2  # H.264 takes even sizes
    planned = shots.film(motion, every / rate, side) if is_film else shots.picture(motion, width or PICTURE_WIDTH)

    def rendered(shot: Shot, row: int, with_figures: bool) -> Floats:
        poses = [data for _ in _stepping(shot.frames) for data in figure.frozen()]
        between = ", " if shot.pixels[0] > shot.pixels[1] else "\n"
        said = between.join(f"{name} {value:.0f} mm" for name, value in subject.figures[row].items())
        first, last = shot.frames[0], shot.frames[-1]
        when = f"frames {first:.0f} to {last:.0f}" if last > first else f"frame {first:.0f}"
        title = f"{('Before', 'After')[row]}, {when}" + f"\n{said}" * bool(said and with_figures)
        return studio.render(shot, poses, COLOURS[row], title, folder / "shot.png")

    if is_film:
        pictures = [folder / f"{number}.png" for number in range(len(planned))]
        for shot, picture in zip(planned, pictures, strict=True):
            halves = []
            for row in range(2):
                with _playing(rig, row):
                    halves.append(rendered(shot, row, True))
            files.save_picture(_joined(halves, axis=1), picture)
        files.save_video(pictures, (2 * side, side), rate / every, path)
        return
    rows = []
    for row in (1, 0):  # pixels start at the bottom
        with _playing(rig, row):
            rows.append(_joined([rendered(shot, row, shot is planned[0]) for shot in planned], axis=1))
    files.save_picture(_joined(rows, axis=0), path)


@contextmanager
def _playing(rig: Any, row: int) -> Iterator[None]:
    with nullcontext() if row else actions.playing_source(rig):
        yield


def _stepping(frames: Sequence[float]) -> Iterator[None]:
    for frame in frames:
        timing.set_frame(frame)
        yield


def _motion(rig: Any, figure: Figure, subject: Subject, shown: Ints) -> Motion:
    points = []
    for row in range(2):
        with _playing(rig, row):
            points.append([figure.points() for _ in _stepping(subject.frames[shown].tolist())])
    forward = None
    if subject.steps:
        nearest = np.abs(shown[:, None] - [step.flattest for step in subject.steps]).argmin(1)
        forward = np.array([step.forward for step in subject.steps])[nearest]
    return Motion(subject.frames[shown], np.array(points), forward)


def _studio(rig: Any, subject: Subject, motion: Motion, samples: int) -> Studio:
    """With the ground, and the outline of each stance where the bake has it."""
    scenery, size = ground.ground_objects(subject.ground, rig), motion.size
    soles = [step.sole for step in subject.steps]
    places = np.array([sole.mean(0) for sole in soles])
    has_ground = not soles or subject.ground.name or any(_lies_under(each, places) for each in scenery)
    studio = Studio(scenery, size, samples)
    if not has_ground:
        height = np.median([sole[:, 2].min() for sole in soles])
        studio.add_floor(places.mean(0) * LEVEL + height * UP, float(norm(np.ptp(places, axis=0))) + 3 * size)
    outlines = []
    for sole in soles:
        under = sole[sole[:, 2] < sole[:, 2].min() + 0.03 * size]
        outline = under[convex_hull_2d(under[:, :2].tolist()) or [0]]
        outlines.append(outline[[*range(len(outline)), 0]])
    studio.add(tubes(outlines, 0.003 * size), FOOTPRINT)
    return studio


def _lies_under(thing: Any, places: Floats) -> bool:
    corners = transform(np.array(thing.matrix_world), np.array(thing.bound_box))[:, :2]
    inside = (places[:, :2] >= corners.min(0)) & (places[:, :2] <= corners.max(0))
    return thing.type != "MESH" or bool(inside.all(1).any())


def _joined(parts: list[Floats], axis: int) -> Floats:
    """With a white line between neighbours."""
    for part in parts[1:]:
        np.moveaxis(part, axis, 0)[:2] = 1.0
    return np.concatenate(parts, axis)
