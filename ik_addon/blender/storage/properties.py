"""Property groups, made from the `schema` of the core's declared settings."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy import props
from bpy.types import PropertyGroup

from . import edits, picks, renames

OVERRIDABLE: Any = {"LIBRARY_OVERRIDABLE"}
GROWABLE: Any = {"LIBRARY_OVERRIDABLE", "USE_INSERTION"}


def _edited(group: Any, context: Any) -> None:
    if not edits.is_batched():
        entry = re.match(r"ik_stack\.entries\[(\d+)", group.path_from_id())
        edits.touch(group.id_data, int(entry[1]) if entry else 0)


LIVE: Any = {"override": OVERRIDABLE, "update": _edited}
QUIET: Any = {"options": set(), "override": OVERRIDABLE}  # cannot be keyed, and has no say in the solve
FIXED: Any = QUIET | LIVE  # cannot be keyed

CLASSES: list[type] = []  # in the order in which they must be registered


def _group(name: str, fields: dict[str, Any]) -> type[PropertyGroup]:
    CLASSES.append(type(f"IK_STACK_PG_{name}", (PropertyGroup,), {"__annotations__": fields}))
    return CLASSES[-1]


def _pointer(name: str, shows: str = "", /, **options: Any) -> dict[str, Any]:
    """The property, and a hidden one that remembers what it pointed at. A pick sets the group's `kind` to `shows`."""

    def update(group: Any, context: Any) -> None:
        picks.remember(group, name)
        if shows and getattr(group, name):
            group.kind = shows
        _edited(group, context)

    return {
        name: props.PointerProperty(**options, update=update, override=OVERRIDABLE),
        name + picks.SUFFIX: props.StringProperty(options={"HIDDEN"}, override=OVERRIDABLE),
    }


def _bone_name(name: str, is_title: bool = False, /, **words: Any) -> dict[str, Any]:
    """The property, and a hidden one that remembers where its bone lies.

    If it `is_title`, the group takes the bone's name, which Blender's editors show beside each of its channels.
    """

    def update(group: Any, context: Any) -> None:
        renames.remember(group, name)
        if is_title:
            group.name = getattr(group, name)
        _edited(group, context)

    anchor = props.FloatVectorProperty(size=renames.SIZE, options={"HIDDEN"}, override=OVERRIDABLE)
    return {name: props.StringProperty(**words, **QUIET, update=update), name + renames.SUFFIX: anchor}


def _is_solid(self: Any, thing: Any) -> bool:
    """An armature stands for another character, which can only be touched."""
    if thing.type == "ARMATURE":
        return thing != self.id_data and self.path_from_id().endswith(".touch")
    return thing.type not in ("CAMERA", "LIGHT")


def _of_type(wanted: str) -> Callable[[Any, Any], bool]:
    return lambda _, thing: wanted in ("", thing.type)


MeshesGroup = _group(
    "meshes",
    {
        "kind": props.EnumProperty(
            name="Kind",
            items=[
                ("OBJECT", "Object", "An object and its children", "OBJECT_DATA", 0),
                ("COLLECTION", "Collection", "Everything in a collection", "OUTLINER_COLLECTION", 1),
            ],
            **FIXED,
        ),
        **_pointer("object", "OBJECT", name="Object", type=bpy.types.Object, poll=_is_solid),
        **_pointer("collection", "COLLECTION", name="Collection", type=bpy.types.Collection),
    },
)

TargetGroup = _group(
    "target",
    {
        **_pointer("object", name="Object", description="Object to follow", type=bpy.types.Object),
        **_bone_name("bone", name="Bone", description="Bone of that object, or of this rig if there is none"),
        "expanded": props.BoolProperty(name="More", description="Show the bone, offset and rotation", **QUIET),
        "use_point": props.BoolProperty(
            name="Fixed Point",
            description="With no object and no bone, take the offset as a point in the world",
            **FIXED,
        ),
        "offset": props.FloatVectorProperty(
            name="Offset", description="Offset in the target's own axes", subtype="TRANSLATION", **FIXED
        ),
        "rotation": props.FloatVectorProperty(
            name="Rotation", description="A further turn in the target's own axes", subtype="EULER", **FIXED
        ),
    },
)

_TURN: Any = {"subtype": "ANGLE", "min": -math.tau, "max": math.tau, **FIXED}
RangeGroup = _group(
    "range",
    {
        "use": props.BoolProperty(name="Limit", description="Limit the turn about this axis", **FIXED),
        "low": props.FloatProperty(name="Least", **_TURN),
        "high": props.FloatProperty(name="Most", **_TURN),
    },
)
NESTED = {"meshes": MeshesGroup, "target": TargetGroup, "range": RangeGroup}


def _property(form: str, of: Any = None, **options: Any) -> Any:
    match form:
        case "list":
            item = _derive(f"item_{len(CLASSES)}", of, next(iter(of)))
            return props.CollectionProperty(type=item, override=GROWABLE, **options)
        case "int":
            return props.IntProperty(**options, **FIXED)
        case "vector":
            return props.FloatVectorProperty(subtype=options.pop("subtype", "XYZ"), **options, **FIXED)
        case "enum":
            return props.EnumProperty(items=list(map(tuple, of)), **options, **FIXED)
        case "bool":
            return props.BoolProperty(**options, **FIXED)
        case "float":
            return props.FloatProperty(**options, **LIVE)
        case "text":
            return props.StringProperty(**options, **FIXED)
    return props.PointerProperty(type=NESTED[form], override=OVERRIDABLE, **options)


def _derive(name: str, described: dict[str, Any], title: str = "", /, **more: Any) -> type[PropertyGroup]:
    fields: dict[str, Any] = {}
    for key, setting in described.items():
        if setting["form"] == "bone":
            fields |= _bone_name(key, key == title, name=setting["name"], description=setting["description"])
        elif setting["form"] == "object":
            words = {"name": setting["name"], "description": setting["description"]}
            fields |= _pointer(key, type=bpy.types.Object, poll=_of_type(setting["of"]), **words)
        else:
            fields[key] = _property(**setting)
    return _group(name, fields | more)


_described = json.loads(Path(__file__).with_name("schema.json").read_bytes())
JointGroup = _derive("joint", _described.pop("joint"))
EntryGroup = _derive(
    "entry",
    _described.pop("entry"),
    type=props.StringProperty(name="Type", **FIXED),
    expanded=props.BoolProperty(name="Expanded", default=True, **QUIET),
    report=props.StringProperty(name="Last Report", description="What the last bake found, as JSON", **QUIET),
    **{
        name: props.PointerProperty(type=_derive(name, each), override=OVERRIDABLE) for name, each in _described.items()
    },
)

StackGroup = _group(
    "stack",
    {
        "version": props.IntProperty(name="Format Version", **QUIET),
        "live": props.BoolProperty(
            name="Live Preview", description="Show the solve as you work", default=True, **FIXED
        ),
        "overlay": props.BoolProperty(
            name="Overlay", description="Draw chains, poles, misses and footprints", default=True, **QUIET
        ),
        "timing": props.BoolProperty(name="Show Timing", description="Show what each constraint costs", **QUIET),
        "walk_speed": props.FloatProperty(
            name="Speed",
            description="For the next Walk Along; zero for the cycle's own. Where it is keyed to zero, the body stands",
            min=0.0,
            unit="VELOCITY",
            override=OVERRIDABLE,
        ),
        "helper": props.PointerProperty(name="Preview Helper", type=bpy.types.Object, override=OVERRIDABLE),
        "helper_key": props.StringProperty(name="What the Helper Plays", **QUIET),
        "entries": props.CollectionProperty(name="Constraints", type=EntryGroup, override=GROWABLE),
        "joints": props.CollectionProperty(name="Joints", type=JointGroup, override=GROWABLE),
        "ground": props.PointerProperty(
            name="Ground", description="The ground that Plant Feet starts with", type=MeshesGroup, override=OVERRIDABLE
        ),
    },
)


def attach(name: str, described: dict[str, Any]) -> None:
    """Give the entries of an enabled add-on the settings of a type that a user added."""
    detach(name)
    group = _derive(f"{len(CLASSES)}_{name}", described)
    for each in CLASSES:
        if not each.is_registered:  # type: ignore[attr-defined]
            bpy.utils.register_class(each)
    setattr(EntryGroup, name, props.PointerProperty(type=group, override=OVERRIDABLE))


def detach(name: str) -> None:
    """What files have stored for the type stays in them."""
    if name in EntryGroup.bl_rna.properties:
        delattr(EntryGroup, name)
