"""The guard: the result where it does no harm, and the input where it does."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, runs, smoothstep, windows
from ..inspection import PENETRATION, Inspection
from ..measure.harm import ROUNDING, HarmMeter
from ..outcome import Concern, Review
from ..pose import Pose

# In spans, the longest way through the skeleton, which is about 2.3 m on a human.
LIMITS = {
    "strayed": 0.1,  # the length of a foot: past that it is another step, or another storey
    "pop": 0.02,  # a jerk of 4 g on a human, which reads as a dropped frame
    "stretch": ROUNDING,
    "seam": 0.01,  # it shows on every cycle
}
DOUBTFUL = 0.6  # of those: from here the result is used, and reported
FADE = 0.025  # spans a second: the fastest that fading a correction may move a joint, since that slides the feet
STRIDE = 0.6  # seconds before and after a contact in which its limb takes up a correction
WORDS = {"strayed": "a joint moves far", "pop": "a joint pops", "stretch": "a bone stretches", "seam": "the loop opens"}
REPORTED = ("moved", "pop", "stretch", "seam")


def mending(found: Inspection, is_gross: Bools, step: float) -> Floats:
    """On each frame, how far joints have to move to mend the gross faults of the input around it. That is no harm."""
    lengths = np.zeros(len(is_gross))
    for each in found.faults:
        if each.kind != PENETRATION and is_gross[each.frames].any():
            lengths[each.frames] = np.maximum(lengths[each.frames], each.length)
    return np.asarray(windows(lengths, round(STRIDE / step)).max(1))


@dataclass(frozen=True, eq=False)
class Guard:
    meter: HarmMeter
    rise: float = 0.0  # by which the ground lifts the whole clip
    relief: float = 0.0  # of the ground, which may account for as much change again
    needed: Floats | float = 0.0  # see `mending`
    opens: bool = False  # whether a loop is meant to, among things that move on
    _last: dict[Pose, dict[str, Floats]] = field(default_factory=dict)

    def accept(self, result: Pose, frozen: Pose | None = None) -> tuple[Pose, Floats, list[Concern]]:
        """The pose to use, the result's share in it on each frame, and where and why that is less than all.

        A `frozen` view of the result spares its forward kinematics.
        """
        harm = self._harm(result, frozen)
        if not (concerns := self._past(harm, 1.0, kept=True)):
            return result, np.ones(len(result)), []
        if abs(self.rise) > LIMITS["strayed"] * self.meter.span:  # the input is off the ground, and no better
            return result, np.ones(len(result)), []
        share = self._faded(harm["strayed"], concerns)
        blended = self.meter.given.blended(result, share)
        # A fade takes its own toll, as when it leaves one end of a loop corrected and not the other.
        if share.max() < 1 or self._past(self._harm(blended), 1.0):
            return self.meter.given.copy(), np.zeros(len(result)), concerns
        return blended, share, concerns

    def reviewer(self, kept: list[Concern], whole: HarmMeter) -> Callable[[Pose], Review]:
        """The figures are from the input of the `whole` entry, which may have regrounded it or added steps since."""

        def review(pose: Pose) -> Review:
            given = whole.given
            if np.array_equal(pose.rotation, given.rotation) and np.array_equal(pose.translation, given.translation):
                return Review(dict.fromkeys(REPORTED, 0.0), False, tuple(kept))
            own = self._harm(pose)
            harm = own if whole is self.meter else whole.harm(pose)
            return Review(
                {name: float(harm[name].max()) for name in REPORTED}, True, (*kept, *self._past(own, DOUBTFUL))
            )

        return review

    def _harm(self, pose: Pose, frozen: Pose | None = None) -> dict[str, Floats]:
        """What is accepted is reviewed next, so the last measure is remembered."""
        if pose not in self._last:
            self._last.clear()
            self._last[pose] = self.meter.harm(frozen or pose, self.rise)
        return self._last[pose]

    def _past(self, harm: dict[str, Floats], share: float, kept: bool = False) -> list[Concern]:
        found = []
        for name, limit in LIMITS.items():
            allowed = {"strayed": 2 * self.relief + self.needed, "stretch": 0.0}.get(name, 2 * self.relief)
            if name == "pop" and share < 1 and self.relief < np.inf:  # rough ground may force one, but it still shows
                allowed = min(allowed, limit * self.meter.span)
            allowed += np.inf if name == "seam" and self.opens else 0.0
            found += [
                Concern(span.start, span.stop - 1, WORDS[name], float(harm[name][span].max()), kept)
                for span in runs(harm[name] > share * limit * self.meter.span + allowed)
            ]
        return found

    def _faded(self, moved: Floats, concerns: list[Concern]) -> Floats:
        """None of the result on these spans, and more of it away from them, sooner where the correction is small."""
        is_bad = np.zeros(len(moved), bool)
        for each in concerns:
            is_bad[each.first : each.last + 1] = True
        fastest = FADE * self.meter.span
        gained = np.cumsum(fastest * self.meter.step / np.maximum(moved + abs(self.rise), fastest / 4))
        since = gained - np.maximum.accumulate(np.where(is_bad, gained, -np.inf))
        until = np.minimum.accumulate(np.where(is_bad, gained, np.inf)[::-1])[::-1] - gained
        return smoothstep(np.minimum(since, until), 0.0, 1.5)  # the ease is 1.5 times as steep as a straight ramp
