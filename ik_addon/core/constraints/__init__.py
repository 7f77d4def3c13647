"""The constraint types: a file for each kind of job, and one entry for each type in `TYPES`."""

import dataclasses
import re
from typing import Any

from .. import settings
from ..errors import IKError, suggestion
from ..stack import Constraint, Entry
from .contact import Contact
from .finishing import Twist, VelocityLimit
from .following import Aim, Convert, Copy
from .foot_plant import FootPlant
from .full_body import FullBody
from .gait import Gait
from .hand_pose import HandPose
from .iterative import Ccd, Fabrik, Jacobian
from .look_at import LookAt
from .loop import Cycle
from .mirror import Mirror
from .retarget import Retarget
from .retime import Retime
from .root_motion import RootMotion
from .servo_leg import ServoLeg
from .smooth import Smooth
from .spline import Spline
from .spring import Spring
from .two_bone import TwoBone

__all__ = [
    "BUILT_IN",
    "TYPES",
    "Aim",
    "Ccd",
    "Contact",
    "Convert",
    "Copy",
    "Cycle",
    "Fabrik",
    "FootPlant",
    "FullBody",
    "Gait",
    "HandPose",
    "Jacobian",
    "LookAt",
    "Mirror",
    "Retarget",
    "Retime",
    "RootMotion",
    "ServoLeg",
    "Smooth",
    "Spline",
    "Spring",
    "Twist",
    "TwoBone",
    "VelocityLimit",
    "add_type",
    "constraint_type",
    "remove_type",
]

BUILT_IN: tuple[type[Constraint], ...] = (
    FootPlant,
    TwoBone,
    Fabrik,
    Ccd,
    Jacobian,
    Spline,
    LookAt,
    Aim,
    Copy,
    Convert,
    Twist,
    VelocityLimit,
    Spring,
    Retarget,
    FullBody,
    ServoLeg,
    Gait,
    Smooth,
    RootMotion,
    Cycle,
    Mirror,
    Retime,
    HandPose,
    Contact,
)
TYPES = list(BUILT_IN)  # and those that users add
RESERVED = {"type", "expanded", "report", *(setting.name for setting in settings.declared(Entry))}


def constraint_type(name: str) -> type[Constraint]:
    by_name, spelled = {kind.type_name: kind for kind in TYPES}, settings.spelled(name)
    if spelled not in by_name:
        raise IKError(
            f'there is no constraint type "{name}". Enable the add-on that has it, if any. {suggestion(name, by_name)}'
        )
    return by_name[spelled]


def add_type(kind: Any) -> None:
    """Let recipes and stacks use a type of your own. It replaces one that you added under the same name."""
    name = getattr(kind, "type_name", "")
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind) and callable(getattr(kind, "solve", None))):
        raise IKError(f"{kind!r} is no constraint type. Give a dataclass that has a solve method.")
    if not re.fullmatch("[a-z][a-z0-9_]{0,39}", name) or name in RESERVED | {each.type_name for each in BUILT_IN}:
        raise IKError(
            f'"{name}" cannot be a type_name. Give a short one of your own, in lower case, such as "my_solver".'
        )
    declared = {setting.name for setting in settings.declared(kind)}
    for field in dataclasses.fields(kind):
        if field.name not in declared or field.name in RESERVED:
            raise IKError(
                f'"{field.name}" is no setting. Annotate it with its kind, under a name that entries do not use.'
            )
    remove_type(name)
    added: Any = kind
    TYPES.append(added)


def remove_type(name: str) -> None:
    TYPES[:] = [kind for kind in TYPES if kind in BUILT_IN or kind.type_name != name]
