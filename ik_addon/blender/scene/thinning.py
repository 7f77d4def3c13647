"""Which frames of a pose's channels get keys: all of them, few straight ones, or Bézier keys to work on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core import Pose, reduction
from ...core.arrays import Bools, Floats, Ints, norm, transform
from . import channels

LOOSE = 0.008  # of the rig's height, by which editable keys may move what does not rest: 14 mm on a human
Channel: TypeAlias = tuple[str, str]  # a bone, and "location", "rotation" or "scale"


@dataclass(frozen=True)
class Thinning:
    """Which frames get keys: every `step`th, and of those only enough to keep each joint within `error`."""

    step: int = 1
    error: float = 0.0  # in world units
    editable: bool = False  # Bézier keys, as poses; see `key_poses`

    def allowed(self, count: int) -> Bools:
        return (np.arange(count) % self.step == 0) | (np.arange(count) == count - 1)

    @property
    def needs_every_bone(self) -> bool:
        return self.error > 0 or self.editable


EVERY_FRAME = Thinning()


class Keys(NamedTuple):
    frames: Ints | slice
    slopes: Floats | None = None  # (keys, 2), for each frame; None for straight keys
    values: Floats | None = None  # (keys,); None for those of the channel


class Channels(NamedTuple):
    """Values `(frames, components)` that are to be keyed, and the pose that they give."""

    rig: Any
    pose: Pose
    values: dict[Channel, Floats]
    held: Mapping[str, Bools]  # the frames on which a bone and all below it must stay just there
    played: Callable[[Channel, Floats], Floats] = lambda _, values: values  # what the bone gets from such values

    def posed(self, others: Mapping[Channel, Floats], frames: slice = slice(None)) -> Pose:
        pose = self.pose[frames].precise().copy()
        for (name, kind), values in others.items():
            values = self.played((name, kind), values)[frames]
            values = (
                channels.rotations(values, self.rig.pose.bones[name].rotation_mode) if kind == "rotation" else values
            )
            getattr(pose, "translation" if kind == "location" else kind)[:, pose.skeleton.index(name)] = values
        return pose


def straight_keys(keyed: Channels, thinning: Thinning) -> dict[Channel, list[Keys]]:
    """For each component."""
    return {
        channel: [Keys(slice(None) if has_key.all() else np.flatnonzero(has_key))] * keyed.values[channel].shape[1]
        for channel, has_key in _straight(keyed, thinning).items()
    }


def _straight(keyed: Channels, thinning: Thinning) -> dict[Channel, Bools]:
    """Give each channel a share of the error by its lever, and halve the shares until the joints agree."""
    pose, values, allowed = keyed.pose, keyed.values, thinning.allowed(len(keyed.pose))
    if not (thinning.error and values):
        return dict.fromkeys(values, allowed)
    skeleton, size = pose.skeleton, float(norm(pose.to_world[0, :3, :3].T).max())
    tails = np.array([[0.0, bone.length, 0.0] for bone in skeleton.bones])
    exact, rest = transform(pose.world_matrices(), tails), transform(skeleton.rest, tails)
    levers = {
        name: size * norm(rest[skeleton.subtree(index)] - skeleton.rest[index, :3, 3]).max() + 1e-9
        for name, index in ((name, skeleton.index(name)) for name, _ in values)
    }
    for share in 0.5 ** np.arange(1, 12):
        has_key = {
            (name, kind): reduction.needed_keys(
                columns, share * thinning.error / (size if kind == "location" else 2 * levers[name]), allowed
            )
            for (name, kind), columns in values.items()
        }
        thinned = keyed.posed({each: reduction.interpolated(values[each], has_key[each]) for each in values})
        if norm(transform(thinned.world_matrices(), tails) - exact)[allowed].max() <= thinning.error:
            return has_key
    return dict.fromkeys(values, allowed)


def height_of(pose: Pose) -> float:
    skeleton = pose.skeleton
    deforming = [bone.deforms for bone in skeleton.bones]
    rest = transform(pose.to_world[0], skeleton.rest[deforming if any(deforming) else slice(None), :3, 3])
    return float(np.ptp(rest, axis=0).max()) or skeleton.bones[0].length
