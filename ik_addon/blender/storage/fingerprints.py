"""Fingerprints of Actions and objects, which change with anything that a user can do to them."""

import hashlib
from collections.abc import Iterable
from typing import Any

from .. import compat
from ..scene import clips, curves, rna

OURS = "ik_stack"  # how the names of our custom properties start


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
    digest, bones = hashlib.sha256(repr(facts).encode()), dict[str, int]()
    for curve in keyed:
        path, group = curve.data_path if with_paths else "", curve.group
        bone = clips.bone_of(path)
        channel = (bones.setdefault(bone, len(bones)), clips.BONE_PATH.sub("", path), curve.array_index)
        grouping = group and (group.name != bone and group.name, group.mute, group.lock)
        modifiers = [
            (each.type, rna.values(each), [rna.values(point) for point in getattr(each, "control_points", ())])
            for each in curve.modifiers
        ]
        options = [getattr(curve, name) for name in curves.CURVE_FIELDS]
        digest.update(repr((channel, grouping, options, modifiers, len(curve.sampled_points))).encode())
        for name in curves.KEY_FIELDS:
            digest.update(curves.key_field(curve, name))
    return digest.hexdigest()


def of_object(thing: Any) -> str:
    """Without its transform and its Action. Where a target stands is a setting of its entry, like any other."""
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
