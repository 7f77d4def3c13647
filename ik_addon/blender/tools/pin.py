"""The Pin button. It adds a Contact entry with keyed influence and an Empty, so all of it can be edited."""

from dataclasses import replace
from typing import Any

import numpy as np
from mathutils import Matrix

from ...core import Contact, Curve, Entry, IKError, Target, reduction
from ...core.arrays import Floats, inverted
from ...core.body.anatomy import size_of
from ...core.errors import suggestion
from .. import compat
from ..scene import curves, gather, read, write
from ..scene.ground import name_of
from ..scene.splines import read_curve
from ..scene.thinning import Thinning
from ..storage import edits, objects, stored
from ..storage.objects import new_object
from .inputs import Input, input_of, unscaled

# In sizes of the body.
SLACK = 0.006  # how far a sliding hand may lag, so that it has few keys
EMPTY = 0.05


def pin(
    rig: Any,
    bone: str,
    first: int,
    last: int,
    ease: int,
    on: Any = None,
    palm: bool = False,
    slides: bool = False,
    on_bone: str = "",
) -> None:
    """Hold a part where it is on frame `first`: in the world, on the object `on` or its bone, or along a curve.

    With `palm`, the part rests on that object's surface, where it stays or `slides`.
    """
    if palm and on is None:
        raise IKError("the part needs something to rest on. Pick a rail, a wall or a seat under On.")
    if last < first:
        raise IKError(f"the pin ends on frame {last}, before it starts on {first}. Swap the two.")
    if on == rig:
        raise IKError("a pin cannot hold on to its own armature. Pick another object, or none for the world.")
    bones = on.pose.bones.keys() if on and on.pose else []
    if on_bone and on_bone not in bones:
        raise IKError(f'no bone "{on_bone}" in what is picked under On. {suggestion(on_bone, bones)}')
    entry_input = input_of(rig, len(stored.entries(rig)))
    bone, frames = entry_input.clip.solved_name(bone), entry_input.clip.frames
    if not frames[0] <= first <= frames[-1]:
        raise IKError(f"frame {first} is outside the clip, which runs from {frames[0]:g} to {frames[-1]:g}.")
    thing = target_for(rig, entry_input, bone, first, last, ease, on, on_bone, palm, slides)
    entry = stored.add_entry(rig, Contact.type_name)
    with edits.batched(rig, len(stored.entries(rig)) - 1):
        group, entry.name = entry.contact, f"Pin {bone.rpartition(':')[2]}"
        group.bone, group.target.object, group.match_rotation = bone, thing, float(not thing.constraints)
        stored.set_meshes(group.surface, name_of(on) if palm else "")
    keys = {first - max(ease, 1): 0.0, first: 1.0, last: 1.0, last + max(ease, 1): 0.0}
    stored.key_setting(entry, "influence", list(keys), list(keys.values()), curves.BEZIER)


def target_for(
    rig: Any,
    entry_input: Input,
    bone: str,
    first: int,
    last: int,
    ease: int = 0,
    on: Any = None,
    on_bone: str = "",
    rests: bool = False,
    slides: bool = False,
) -> Any:
    """A new Empty that holds the part over these frames."""
    clip, size = entry_input.clip, size_of(entry_input.pose)
    start, end = (gather.at_frame(clip.frames, each)[0] for each in (first, last))
    span = np.arange(
        *(gather.at_frame(clip.frames, each)[0] + more for each, more in ((first - ease, 0), (last + ease, 1)))
    )
    frames, pose = clip.frames[span], entry_input.pose[span]
    near = Target(on.name, on_bone) if rests and on_bone else None
    entry = clip.adapted(Entry(Contact(bone, near, name_of(on) if rests else "", slide=slides)))
    assert isinstance(entry.constraint, Contact)
    with edits.paused():
        rail = read_curve(on, frames) if on and on.type == "CURVE" and not rests else None
        holders = read.read_places([(on, on_bone)], frames)[0] if on else np.tile(np.eye(4), (len(span), 1, 1))
        scene = gather.read_scene(rig, clip, [("the pin", entry)], frames)
    shares = np.where((span >= start) & (span <= end), 1.0, 0.5)
    places, start = entry.constraint.places(pose, replace(scene, influence=shares)), start - span[0]

    thing = new_object(rig, f"{bone} Pin", shape="ARROWS" if rests else "CUBE", size=EMPTY * size * (1 + rests))
    if rail:
        heads = pose.heads([pose.skeleton.index(entry.constraint.bone)])[:, 0]
        _slide(thing, on, rail, heads, frames, SLACK * size)
        return thing
    thing.matrix_basis = unscaled(places[start])
    if on:
        holder = Matrix(holders[start].tolist())
        if on_bone:  # a child hangs from a bone's tail
            holder @= Matrix.Translation((0, on.data.bones[on_bone].length, 0))
        thing.parent, thing.parent_type, thing.parent_bone = on, "BONE" if on_bone else "OBJECT", on_bone
        thing.matrix_parent_inverse = holder.inverted_safe()
    places = holders[start] @ inverted(holders) @ places
    if rests and np.ptp(places[:, :3, 3], axis=0).max() > SLACK * size:  # it slides, or rides on skin
        with objects.rekeying(thing):
            write.write_object(thing, places, frames, Thinning(error=SLACK * size / 4))
    return thing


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
