"""The harm that a change does to a clip, from the two poses and the ground alone."""

import numpy as np

from ..arrays import LEVEL, UP, Floats, norm, windows
from ..body.anatomy import longest_way
from ..ground import Ground
from ..pose import Pose
from ..skin import Skin

CHUNK = 8000  # frames whose joints are held at once
PROBES = 200  # frames that stand for the whole clip
KINK = 1 / 30  # seconds over which a path's second difference is taken
NEARBY, SHARPER = 3, 1.5  # a kink does not show within so many of those of one that was nearly as sharp
ROUNDING = 1e-3  # spans: what single precision leaves of no change


class HarmMeter:
    """Watches the joints of one input. It knows no legs, soles or contacts, so it sees a solver's mistakes in those."""

    def __init__(self, given: Pose, skin: Skin | None, step: float) -> None:
        self.given, self.step, skeleton = given, step, given.skeleton
        weighted = set(np.flatnonzero(np.bincount(skin.owners, skin.weights)).tolist() if skin else ())
        # The body is what joins the skinned bones: no controls, and nothing that carries it from above.
        lines = [set(skeleton.lineage(bone)) for bone in weighted] or [set()]
        body = set.union(*lines) - set(sorted(set.intersection(*lines))[:-1])
        self._joints = sorted(body) or list(range(len(skeleton)))
        places = {joint: place for place, joint in enumerate(self._joints)}
        self._parents = np.array([places.get(skeleton.bones[joint].parent, own) for joint, own in places.items()])
        self._probed = np.arange(0, len(given), len(given) // PROBES + 1)
        self._heads = given[self._probed].heads(self._joints)
        lengths = self._lengths(self._heads)
        is_steady = np.ptp(lengths, axis=0) < ROUNDING * np.median(lengths, axis=0).sum()
        is_top = np.array([skeleton.bones[self._joints[parent]].parent < 0 for parent in self._parents])
        # A body that travels away from its root bone is no larger for that.
        self.span = longest_way(self._parents, np.median(lengths, axis=0) * (is_steady | ~is_top))
        # A bone with no skin may be one that carries the body, which is free to move on it.
        is_within = np.array([self._joints[parent] in weighted for parent in self._parents])
        self._rigid = is_steady & is_within

    def harm(self, result: Pose, rise: float = 0.0) -> dict[str, Floats]:
        """Lengths in the world on each frame, for the joint that fares worst.

        - moved: from where the input has it
        - strayed: the same, apart from a `rise` of the whole clip
        - pop: the kink in its path, beyond the input's
        - stretch: the change in its distance from its parent
        - seam: on a loop's first and last frames, how much further apart they have come
        """
        lag = max(1, round(KINK / self.step))
        (moved, strayed, pop, stretch), margin = np.zeros((4, len(result))), (NEARBY + 1) * lag
        for start in range(0, len(result), CHUNK):
            first, chunk = max(start - margin, 0), slice(start, start + CHUNK)
            read, own = slice(first, chunk.stop + margin), slice(start - first, chunk.stop - first)
            before, after = (pose[read].heads(self._joints) for pose in (self.given, result))
            moved[chunk], strayed[chunk] = (norm(after - before - up * UP).max(1)[own] for up in (0.0, rise))
            pop[chunk] = _pops(before, after, lag)[own] * (KINK / (lag * self.step)) ** 2
            stretch[chunk] = (np.abs(self._lengths(after) - self._lengths(before)) * self._rigid).max(1)[own]
        return {"moved": moved, "strayed": strayed, "pop": pop, "stretch": stretch, "seam": self._seam(result)}

    def lie_of(self, ground: Ground, result: Pose) -> tuple[float, float]:
        """How far the ground lifted the body on most frames, and its relief: its highest there, less its lowest."""
        heads = result[self._probed].heads(self._joints)
        rise = float(np.median((heads - self._heads)[..., 2]))
        if ground.moves:
            return rise, np.inf
        # Straight down from the top of the body, beside each of the joints that come lowest.
        low = np.take_along_axis(heads, np.argsort(heads[..., 2], axis=1)[:, :8, None], axis=1)
        origins = low * LEVEL + heads[..., 2].max(1)[:, None, None] * UP
        heights = ground.cast(origins.reshape(-1, 3), self._probed.repeat(low.shape[1])).heights
        return rise, float(np.ptp(found)) if len(found := heights[np.isfinite(heights)]) else 0.0

    def _lengths(self, heads: Floats) -> Floats:
        return norm(heads - heads[:, self._parents])

    def _seam(self, result: Pose) -> Floats:
        """A clip loops if its ends are about as near as neighbouring frames are, so the last may lead to the first."""
        seam = np.zeros(len(result))
        if len(result) > 4:
            before, after = (pose[np.array([0, 1, -2, -1])].heads(self._joints) for pose in (self.given, result))
            had, stride = _apart(before[0], before[3]), max(_apart(*before[:2]), _apart(*before[2:]))
            if had <= 2 * stride + ROUNDING * self.span and had < 0.2 * self.span:
                seam[[0, -1]] = max(_apart(after[0], after[3]) - had, 0.0)
        return seam


def _apart(one: Floats, other: Floats) -> float:
    """Two poses' greatest difference, apart from travel and climb."""
    return float(norm(other - one - (other - one).mean(0)).max())


def _pops(before: Floats, after: Floats, lag: int) -> Floats:
    if len(before) <= 2 * lag:
        return np.zeros(len(before))
    had, has = (norm(path[2 * lag :] + path[: -2 * lag] - 2 * path[lag:-lag]) for path in (before, after))
    return np.pad((has - SHARPER * windows(had, NEARBY * lag).max(-1)).max(1, initial=0.0), lag)
