"""Editable keys: the trunk's channels on the same few frames, and each limb's on those and a few more.

The trunk is fitted first, and loosely. A limb that rests then makes up for the trunk's error, as IK would, so that
its contact holds without the trunk needing a key on every frame.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...core import Skeleton
from ...core.arrays import Bools, Floats, Ints, norm, runs, transform, windows
from ...core.solvers import sparse_keys
from .thinning import LOOSE, Channel, Channels, Keys, height_of

HELD = 0.0012  # of the rig's height, for what rests: 2 mm on a human, which leaves room within the limits on a bake
TRUNK_SHARE = 0.7  # of a tolerance, which the trunk may use up before the limbs are fitted
BRANCH = 0.2  # of the rig's height: the trunk ends at the last bone with two branches as long as this
LEVER = 0.1  # and how far from a held bone its turn is judged
NUDGE = 1e-4  # a change of a value, to find its effect
DAMPING = 0.02  # of the rig's height for a unit of a rotation's value, so that a straight knee does not snap
STEPS = 2  # of Gauss-Newton, in making up for the trunk


@dataclass(eq=False)
class _Group:
    """Channels that share their key frames."""

    channels: list[Channel]
    watched: Bools  # which of the judged bones it moves
    corners: Bools  # the frames on which it lands and lifts off
    weights: Floats  # of each frame in the fit
    keys: Ints
    slopes: Floats = field(init=False)

    def fitted(self, values: Mapping[Channel, Floats]) -> dict[Channel, Floats]:
        if not self.channels:
            return {}
        found = sparse_keys.fit(
            np.hstack([values[each] for each in self.channels]), self.keys, self.corners, self.weights
        )
        self.slopes = found.slopes
        return _split(found.values, self.channels, values)

    def refined(self, errors: Floats) -> bool:
        """Add keys where `errors` `(frames, bones)` are over 1. Returns whether there were any."""
        before = len(self.keys)
        if self.channels:
            self.keys = sparse_keys.with_more(self.keys, errors[:, self.watched].max(1))
        return len(self.keys) > before


class _Judge:
    """Three points on each bone that matters, and how far each may be from its place on each frame."""

    def __init__(self, keyed: Channels, error: float) -> None:
        skeleton, self.keyed, self.height = keyed.pose.skeleton, keyed, height_of(keyed.pose)
        self.bones = _watched(keyed)
        self.own_height = self.height / float(norm(keyed.pose.to_world[0, :3, 0]))
        self.tolerances = np.full((len(keyed.pose), len(self.bones)), error or LOOSE * self.height)
        self.marks = np.zeros((len(self.bones), 3, 3))  # the head, the tail, and a point that shows the twist
        self.marks[:, 1, 1] = [skeleton.bones[bone].length for bone in self.bones]
        self.marks[:, 2, 0] = np.minimum(self.marks[:, 1, 1], 0.03 * self.own_height)
        for name, frames in keyed.held.items():
            near = np.ix_(windows(frames * 1.0, 1).max(1) > 0, self.below(skeleton.index(name)))
            self.tolerances[near] = min(HELD * self.height, error or np.inf)
            self.marks[self.bones.index(skeleton.index(name)), 1:, :2] = np.eye(2)[::-1] * LEVER * self.own_height
        self.exact = self.places({})

    def below(self, bone: int) -> Bools:
        return np.isin(self.bones, self.keyed.pose.skeleton.subtree(bone))

    def places(self, values: Mapping[Channel, Floats], bones: list[int] | None = None) -> Floats:
        """`(frames, bones, 3, 3)` in the world."""
        marks = self.marks if bones is None else self.marks[list(map(self.bones.index, bones))]
        return transform(self.keyed.posed(values).world_matrices(bones or self.bones)[:, :, None], marks)

    def errors(self, values: Mapping[Channel, Floats]) -> Floats:
        """`(frames, bones)`, in tolerances."""
        return norm(self.places(values) - self.exact).max(2) / self.tolerances


class _Compensation:
    """Changes a limb's values so that its resting end is where it was, by damped least squares."""

    def __init__(self, judge: _Judge, end: int, channels: list[Channel]) -> None:
        self._judge, self._end, self._channels, own = judge, end, channels, judge.keyed.values
        self._exact = judge.exact[:, judge.bones.index(end)].reshape(-1, 9)
        pulls, damping = [], []
        for channel in channels:
            for unit in np.eye(own[channel].shape[1]):
                pulls.append(self._off({channel: own[channel] + NUDGE * unit}) / NUDGE)
                damping.append(DAMPING * judge.height / (judge.own_height if channel[1] == "location" else 1.0))
        transposed = np.stack(pulls, axis=1)
        self._gain = np.linalg.solve(transposed @ transposed.swapaxes(1, 2) + np.diag(damping) ** 2, transposed)

    def _off(self, values: Mapping[Channel, Floats]) -> Floats:
        return self._judge.places(values, [self._end]).reshape(-1, 9) - self._exact

    def values(self, trunk: Mapping[Channel, Floats]) -> dict[Channel, Floats]:
        values = {each: self._judge.keyed.values[each] for each in self._channels}
        for _ in range(STEPS):
            change = _split((self._gain @ self._off({**trunk, **values})[..., None])[..., 0], self._channels, values)
            values = {each: values[each] - change[each] for each in values}
        return values


def keys_for(keyed: Channels, error: float, times: Callable[[Channel, int], Ints]) -> dict[Channel, list[Keys]]:
    """For each component. `times` gives the frames on which the source has keys, which stay."""
    skeleton, count, judge = keyed.pose.skeleton, len(keyed.pose), _Judge(keyed, error)
    own = {
        each: np.concatenate([times(each, index) for index in range(values.shape[1])])
        for each, values in keyed.values.items()
    }
    still = {each for each, values in keyed.values.items() if np.ptp(values, axis=0).max() < 1e-6}
    tops = _tops(skeleton, BRANCH * judge.own_height)
    held = {skeleton.index(name): frames for name, frames in keyed.held.items()}
    by_top: dict[int, list[Channel]] = {-1: []}
    for channel in (each for each in keyed.values if each not in still):
        by_top.setdefault(tops[skeleton.index(channel[0])], []).append(channel)

    def group(top: int, keys: list[int]) -> _Group:
        rests = [frames for bone, frames in held.items() if tops[bone] == top]
        corners = np.zeros(count, bool)
        for run in (run for frames in rests for run in runs(frames)):
            corners[[run.start, run.stop - 1]] = True
        source = [frame for each in by_top[top] for frame in own[each]]
        keys = [0, count - 1, *keys, *source, *np.flatnonzero(corners)]
        watched = np.ones(len(judge.bones), bool) if top < 0 else judge.below(top)
        tolerances = judge.tolerances[:, watched].min(1)
        return _Group(by_top[top], watched, corners, tolerances.max() / tolerances, np.unique(keys))

    # Without poses of the source's own, the trunk starts with each contact pose and the passing pose after it.
    stances = [run for frames in held.values() for run in runs(frames)]
    is_keyed = any(len(own[each]) > 2 for each in by_top[-1])
    trunk = group(
        -1, [] if is_keyed else _spread([at for run in stances for at in (run.start, (run.start + run.stop) // 2)])
    )
    ends = {tops[bone]: bone for bone in sorted(held) if tops[bone] >= 0}  # the last on each limb
    chains = {
        end: [
            each
            for each in by_top.get(top, ())
            if each[1] != "scale" and skeleton.index(each[0]) in skeleton.lineage(end)
        ]
        for top, end in ends.items()
    }
    compensations = [_Compensation(judge, end, chain) for end, chain in chains.items() if chain and trunk.channels]
    while True:
        wanted = fitted_trunk = trunk.fitted(keyed.values)
        for compensation in compensations:
            wanted = wanted | compensation.values(fitted_trunk)
        if not trunk.refined(judge.errors(wanted) / TRUNK_SHARE):
            break

    wanted = keyed.values | wanted
    limbs = [group(top, trunk.keys.tolist()) for top in by_top if top >= 0]
    fitted, unsettled = dict(fitted_trunk), limbs
    while unsettled:
        for limb in unsettled:
            fitted |= limb.fitted(wanted)
        errors = judge.errors(fitted)
        unsettled = [limb for limb in unsettled if limb.refined(errors)]

    found = {}
    for each in (trunk, *limbs):
        slopes = _split(each.slopes, each.channels, wanted) if each.channels else {}
        for channel, handles in slopes.items():
            columns = wanted[channel][each.keys].T
            found[channel] = [Keys(each.keys, handles[..., index], column) for index, column in enumerate(columns)]
    for channel in still:
        keys = np.unique([0, count - 1, *own[channel]])
        found[channel] = [Keys(keys, np.zeros((len(keys), 2)))] * keyed.values[channel].shape[1]
    return {channel: found[channel] for channel in keyed.values}


def _split(columns: Floats, channels: list[Channel], like: Mapping[Channel, Floats]) -> dict[Channel, Floats]:
    cuts = np.cumsum([like[each].shape[1] for each in channels])[:-1]
    return dict(zip(channels, np.split(columns, cuts, axis=-1), strict=True))


def _spread(frames: list[int]) -> list[int]:
    """Without those that follow another at once, as when a hand and a foot land together."""
    ordered = np.unique(frames).astype(int)
    return ordered[np.diff(ordered, prepend=-np.inf) > 2].tolist()


def _tops(skeleton: Skeleton, branch: float) -> list[int]:
    """For each bone, the one at which its limb leaves the trunk; -1 for those of the trunk."""
    tails = transform(skeleton.rest, np.array([[0.0, bone.length, 0.0] for bone in skeleton.bones]))
    bones = range(len(skeleton))
    is_long = [norm(tails[skeleton.subtree(bone)] - skeleton.rest[bone, :3, 3]).max() > branch for bone in bones]
    forks = (bone for bone in bones if sum(is_long[child] for child in skeleton.children(bone)) > 1)
    trunk = {each for fork in forks for each in skeleton.lineage(fork)}
    return [next((each for each in skeleton.lineage(bone) if each not in trunk), -1) for bone in bones]


def _watched(keyed: Channels) -> list[int]:
    """The keyed bones, the held ones, and the furthest on each branch that rides on a keyed one."""
    skeleton = keyed.pose.skeleton
    found = {skeleton.index(name) for name, _ in keyed.values}
    for branch in {child for bone in found for child in skeleton.children(bone)} - found:
        below = skeleton.subtree(branch)
        found.add(below[norm(skeleton.rest[below, :3, 3] - skeleton.rest[branch, :3, 3]).argmax()])
    return sorted(found | set(map(skeleton.index, keyed.held)))
