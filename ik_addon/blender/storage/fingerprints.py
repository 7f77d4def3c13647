"""Fingerprints of Actions and objects, which change with anything that a user can do to them."""

import hashlib
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import numpy as np

from .. import compat
from ..scene import clips, curves, rna

OURS = "ik_stack"  # how the names of our custom properties start
MODES = ("interpolation", "handle_left_type", "handle_right_type", "type")
DETAILS = [name for name in curves.KEY_FIELDS if name not in ("co", *MODES)]
AUTOMATIC = bytes([1, 2, 4])  # the values of the handle types Automatic, Vector and Auto Clamped
LONG = 200  # keys; with fewer, to read all of them costs little more than the calls do
_options = attrgetter(*curves.CURVE_FIELDS)


def of_action(action: Any) -> str:
    """Without the keys on the stack's settings. Bones count by their order, since renaming one is no edit."""
    markers = [(each.name, each.frame) for each in action.pose_markers]
    span = action.use_frame_range and action.frame_range[:]
    slots = [each.identifier for each in getattr(action, "slots", ())]
    facts = (markers, span, action.use_cyclic, bool(action.asset_data), slots, _custom(action))
    return of_curves((curve for curve in _curves(action) if not curve.data_path.startswith(clips.SETTINGS)), facts)


def of_settings(action: Any) -> str:
    return of_curves(sorted(settings_in(action), key=lambda curve: curve.data_path))


def settings_in(action: Any) -> list[Any]:
    return [curve for curve in _curves(action) if curve.data_path.startswith(clips.SETTINGS)]


def of_curves(keyed: Iterable[Any], facts: object = None, with_paths: bool = True) -> str:
    digest, bones, described = hashlib.sha256(), dict[str, int](), [facts]
    channels: dict[str, tuple[str, int, str]] = {}
    for curve in keyed:
        if (path := curve.data_path if with_paths else "") not in channels:
            bone = clips.bone_of(path)
            channels[path] = bone, bones.setdefault(bone, len(bones)), clips.BONE_PATH.sub("", path)
        (bone, *channel), group = channels[path], curve.group
        grouping = group and (group.name != bone and group.name, group.mute, group.lock)
        modifiers = list(map(_modifier, curve.modifiers)) if curve.modifiers else None
        described.append((channel, curve.array_index, grouping, _options(curve), modifiers))
        _add_keys(digest, curve.keyframe_points)
    digest.update(repr(described).encode())
    return digest.hexdigest()


def _add_keys(digest: Any, keys: Any) -> None:
    """Reading keys back is most of what a bake of a few limbs costs, so a long curve is spared what holds no work."""
    count = len(keys)
    modes, places = np.empty((len(MODES), count), np.uint8), np.empty(2 * count, np.float32)
    for name, row in zip(MODES, modes, strict=True):
        keys.foreach_get(name, row)
    keys.foreach_get("co", places)
    digest.update(modes.data)
    digest.update(places.data)
    # Only the eased and dynamic kinds use the other settings, and Blender itself places automatic handles again.
    if count < LONG or modes[0].max() > curves.BEZIER or modes[1:3].tobytes().translate(None, AUTOMATIC):
        for name in DETAILS:
            keys.foreach_get(name, (values := np.empty(count, curves.KEY_FIELDS[name])).ravel())
            digest.update(values)


def _modifier(modifier: Any) -> object:
    return modifier.type, rna.values(modifier), list(map(rna.values, getattr(modifier, "control_points", ())))


def of_object(thing: Any) -> str:
    """Without its transform and its Action."""
    animation = thing.animation_data
    facts = (
        thing.name,
        [(each.type, each.name) for each in (*thing.constraints, *thing.modifiers)],
        (len(animation.drivers), len(animation.nla_tracks)) if animation else (0, 0),
        _shape(thing.data) if thing.type == "CURVE" else None,
        (bool(thing.asset_data), thing.use_fake_user, thing.hide_render, _custom(thing)),
    )
    return of_curves((), facts)


def _shape(curve: Any) -> object:
    splines = [
        [(point.co[:], point.tilt, point.radius) for point in (*each.bezier_points, *each.points)]
        for each in curve.splines
    ]
    return (
        splines,
        curve.bevel_depth,
        curve.extrude,
        len(curve.materials),
        bool(curve.animation_data or curve.shape_keys),
    )


def _curves(action: Any) -> Iterable[Any]:
    return (curve for each in compat.curve_collections(action) for curve in each)


def _custom(holder: Any) -> list[tuple[str, Any]]:
    """Without what add-ons declare, which Blender writes as their panels are drawn."""
    declared = holder.bl_rna.properties
    return sorted(
        (key, _plain(value)) for key, value in holder.items() if not (key.startswith(OURS) or key in declared)
    )


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return sorted((key, _plain(part)) for key, part in value.items())
    if hasattr(value, "to_list") or isinstance(value, list):
        return [_plain(each) for each in value]
    return getattr(value, "name", value)
