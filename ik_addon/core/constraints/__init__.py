"""The constraint types: one file each, and one entry in `TYPES`."""

from ..errors import IKError, suggestion
from ..settings import spelled
from ..stack import Constraint
from .foot_plant import FootPlant
from .iterative import Ccd, Fabrik, Jacobian
from .spline import Spline
from .two_bone import TwoBone

__all__ = ["TYPES", "Ccd", "Fabrik", "FootPlant", "Jacobian", "Spline", "TwoBone", "constraint_type"]

TYPES: tuple[type[Constraint], ...] = (FootPlant, TwoBone, Fabrik, Ccd, Jacobian, Spline)


def constraint_type(name: str) -> type[Constraint]:
    by_name = {kind.type_name: kind for kind in TYPES}
    if spelled(name) not in by_name:
        raise IKError(f'there is no constraint type "{name}". {suggestion(name, by_name)}')
    return by_name[spelled(name)]
