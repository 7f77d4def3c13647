"""Holding a hand or foot for a while. A pin is a Two-Bone entry with keyed influence, so all of it can be edited."""

from typing import Any

import numpy as np
from mathutils import Matrix

from ...core import Curve, IKError, TwoBone, reduction
from ...core.arrays import Floats, norm
from .. import compat
from ..scene import curves, gather, read
from ..scene.splines import read_curve
from ..storage import edits, objects, stored
from ..storage.objects import new_object
from .inputs import input_of, unscaled

SLACK = 0.01  # of the limb's length: how far a sliding hand may lag, so that it has few keys


def pin(rig: Any, tip: str, first: int, last: int, ease: int, on: Any = None) -> None:
    """Hold `tip` where it is on frame `first`: in the world, on the object `on`, or sliding if that is a curve."""
    if last < first:
        raise IKError(f"the pin ends on frame {last}, before it starts on {first}. Swap the two.")
    if on == rig:
        raise IKError("a pin cannot hold on to its own armature. Pick another object, or none for the world.")
    entry_input = input_of(rig, len(stored.entries(rig)))
    tip = entry_input.clip.solved_name(tip)
    skeleton, frames = entry_input.pose.skeleton, entry_input.clip.frames
    joints = TwoBone(tip, np.zeros(3)).joints(skeleton)
    if not frames[0] <= first <= frames[-1]:
        raise IKError(f"frame {first} is outside the clip, which runs from {frames[0]:g} to {frames[-1]:g}.")
    start = gather.at_frame(frames, first)
    size = float(norm(np.diff(entry_input.pose[start].heads(joints)[0], axis=0)).sum())
    place = unscaled(entry_input.pose[start].world_matrices(joints[-1:])[0, 0])
    span = np.flatnonzero((frames >= first - ease) & (frames <= last + ease))
    with edits.paused():
        rail = read_curve(on, frames[span]) if on and on.type == "CURVE" else None
        holder = Matrix(read.read_places([(on, "")], frames[start])[0][0].tolist()) if on else None

    thing = new_object(rig, f"{tip} Pin", shape="CUBE", size=0.08 * size)
    if rail:
        _slide(thing, on, rail, entry_input.pose[span].heads(joints[-1:])[:, 0], frames[span], SLACK * size)
    else:
        thing.matrix_basis = place
        if holder:
            thing.parent, thing.matrix_parent_inverse = on, holder.inverted_safe()
    entry = stored.add_entry(rig, TwoBone.type_name)
    group, entry.name = entry.two_bone, f"Pin {tip}"
    group.root, group.middle, group.tip = (skeleton.names[joint] for joint in joints)
    group.target.object, group.match_rotation = thing, float(rail is None)
    keys = {first - max(ease, 1): 0.0, first: 1.0, last: 1.0, last + max(ease, 1): 0.0}
    stored.key_setting(entry, "influence", list(keys), list(keys.values()), curves.BEZIER)


def _slide(thing: Any, path: Any, rail: Curve, points: Floats, frames: Floats, slack: float) -> None:
    """Keep `thing` on the curve, beside where the clip has the hand."""
    follow = thing.constraints.new("FOLLOW_PATH")
    follow.target, follow.use_fixed_location, path.data.use_path = path, True, True
    shares: Floats = rail.nearest(points) / rail.length
    shares = np.unwrap(shares, period=1) if rail.closed else shares
    has_key = reduction.needed_keys(shares[:, None], slack / rail.length.max(), np.ones(len(shares), bool))
    objects.vouch_for(thing)
    with objects.rekeying(thing):
        curves.fill(
            compat.new_curve(thing, follow.path_from_id("offset_factor"), 0, "Slide"), frames[has_key], shares[has_key]
        )
