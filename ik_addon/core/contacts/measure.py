"""Slide, float and penetration, from a pose, a skin and a ground alone.

It takes nothing from a solve. What rests is judged anew from the pose that is measured.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import LEVEL, Floats, norm, runs, transform
from ..body.parts import Body
from . import tolerances as tol
from .detect import Contact, Detector
from .glances import Survey, carrying
from .nearness import bearing, least_moving, pivoting

KINDS = ("slide", "float", "penetration")


class Finding(NamedTuple):
    """One contact's slide or float, or the depth of one stay in the ground."""

    kind: str
    patch: int
    frames: slice  # of the clip
    length: float
    sound: float  # the most that is not seen
    is_meant: bool = False  # the clip has it so deep in its own floor that it was not made to stand there


@dataclass(frozen=True, eq=False)
class Figures:
    body: Body
    findings: list[Finding]

    def named(self, patch: int | None = None) -> dict[str, float]:
        """The mean travel of a contact, a resting part's greatest height, and any part's greatest depth."""
        slides, floats, depths = (
            [each for each in self.findings if each.kind == kind and patch in (None, each.patch)] for kind in KINDS
        )
        # A stance that the clip's end cuts short counts for less.
        frames = np.array([each.frames.stop - each.frames.start for each in slides])
        slide = (
            np.average([each.length for each in slides], weights=frames.clip(max=np.median(frames))) if slides else 0
        )
        highest, deepest = (max((each.length for each in found), default=0.0) for found in (floats, depths))
        return {"slide": float(slide), "float": highest, "penetration": deepest}

    def by_part(self) -> dict[str, dict[str, float]]:
        return {
            self.body.patches[patch].name: self.named(patch) for patch in sorted({each.patch for each in self.findings})
        }

    @property
    def faults(self) -> float:
        """Under one for a sound clip. It grows slowly with each fault, so one that cannot be mended hides no other."""
        excess = sum(np.sqrt(max(each.length / each.sound, 1.0)) - 1 for each in self.findings if not each.is_meant)
        contacts = sum(each.kind == "float" for each in self.findings)
        return float(excess / (tol.FORGIVEN + tol.FORGIVEN_EACH * contacts))


def measure(detectors: Sequence[Detector], surveys: Sequence[Survey]) -> Figures:
    """For each take, what finds its contacts, and its skin against the ground."""
    return Figures(
        surveys[0].body, [each for pair in zip(detectors, surveys, strict=True) for each in _findings(*pair)]
    )


def _findings(detector: Detector, survey: Survey) -> Iterator[Finding]:
    take, body = survey.take, survey.body
    (gaps, lows, slips), lift = _tracks(detector, survey), detector.on_frames(detector.lift)

    def finding(
        kind: str, patch: int, span: slice, length: float, sound: tuple[float, float], seconds: float = 0.0
    ) -> Finding:
        other = int(not body.is_foot[patch] or detector.prone[span].max() > 0.5)
        frames = slice(int(take.frames[span.start]), int(take.frames[span.stop - 1]) + 1)
        return Finding(
            kind,
            patch,
            frames,
            length,
            (sound[other] + tol.CREEP[other] * seconds) * (body.size if other else body.anatomy.leg),
        )

    for contact in detector.contacts(tol.STRICT):
        patch, span = contact.patch, _sure(contact, survey)
        if span.stop <= span.start:
            continue
        # Beside the parts that bear the weight, one that is no standing foot may hover.
        is_standing = body.is_foot[patch] and detector.prone[span].max() <= 0.5
        hovers = 0.0 if is_standing else max(float(np.median(lift[span, patch])) * body.size - contact.support, 0.0)
        if hovers > tol.SOUND_FLOAT[1] * body.size and not body.is_guessed[patch] and not body.is_foot[patch]:
            continue
        if contact.holds and span.stop - span.start > 1:
            slide = float(slips[span.start : span.stop - 1, patch].sum())
            yield finding("slide", patch, span, slide, tol.SOUND_SLIDE, (span.stop - span.start) * survey.step)
        heights = gaps[span, patch]
        # On a support that the scene lacks, all that shows is whether the part keeps its height.
        if np.isinf(heights).any() or (
            contact.support > 0 and np.median(heights) > min(tol.SNAP * body.size, contact.support) / 2
        ):
            heights = lows[span, patch] - np.median(lows[span, patch])
        if not body.is_guessed[patch]:
            # A brief touch is all landing and leaving.
            is_stance = is_standing and not contact.support and len(contact.frames) > 3 * survey.lag
            height = heights.max() if is_stance else np.median(heights)
            yield finding("float", patch, span, max(float(height) - hovers, 0.0), tol.SOUND_FLOAT)
    for patch, own in enumerate(gaps[take.own].T):
        for run in runs(own < 0):
            span = slice(take.own.start + run.start, take.own.start + run.stop)
            found = finding("penetration", patch, span, float(-own[run].min()), tol.SOUND_DEPTH)
            yield found._replace(is_meant=bool(detector.through[span, patch].any()))


def _sure(contact: Contact, survey: Survey) -> slice:
    """Its own frames, without the glance in which it lands and that in which it leaves."""
    span, take = contact.span, survey.take
    trim = survey.lag * (span.stop - span.start > 3 * survey.lag)
    start, stop = span.start + trim * (span.start > 0), span.stop - trim * (span.stop < len(take))
    return slice(max(start, take.own.start), min(stop, take.own.stop))


def _tracks(detector: Detector, survey: Survey) -> tuple[Floats, Floats, Floats]:
    """`(frames, patches)`: the gap to the ground, the height, and the slip to the next frame."""
    body, take = survey.body, survey.take
    gaps, lows, slips = np.zeros((3, len(take), len(body.patches)))
    for frames, points, near in survey.parts(np.arange(take.own.start, take.own.stop)):
        assert near is not None and survey.terrain is not None
        heights = np.where(body.real, points[..., 2], np.inf)
        gaps[frames], lows[frames] = near.gaps.min(2), heights.min(2)
        carried = points[:-1]
        if survey.terrain.ground.moves:
            carried = transform(carrying(survey.terrain, near.parts, frames)[:, :, None], carried)
        steps = points[1:] - carried
        if detector.belt is not None:
            steps -= np.diff(detector.belt[frames], axis=0)[:, None, None]
        # Far from the ground, a part's own lowest points say what it would stand on.
        is_near = np.abs(gaps[frames, :, None]) < tol.NEAR * body.size
        chosen = least_moving(steps, np.where(is_near, bearing(near.gaps, near.normals), heights), body.sizes)
        spots, moves = (np.take_along_axis(each, chosen[..., None, None], 2)[:, :, 0] for each in (points[:-1], steps))
        slips[frames[:-1]] = norm(moves * LEVEL) * ~pivoting(body, spots, norm(moves * LEVEL))
    return gaps, lows, slips
