"""Where the entries that make a game's clip go in a stack."""

from collections.abc import Sequence

from ..values import Keys
from .foot_plant import FootPlant
from .hand_pose import HandPose
from .loop import Cycle
from .mirror import Mirror
from .retime import Retime
from .root_motion import RootMotion

# A stack ends with these. Planting follows what moves the feet, and sees the clip at its own pace.
FINISHING: tuple[type, ...] = (HandPose, Mirror, Cycle, FootPlant, Retime, RootMotion)


def place_for(kind: type, constraints: Sequence[object]) -> int:
    """The index for a new entry: below the user's own, whose keys and targets are for the clip as it is."""
    later, index = FINISHING[FINISHING.index(kind) + 1 :], len(constraints)
    while index and isinstance(constraints[index - 1], later) and not _is_keyed(constraints[index - 1]):
        index -= 1
    return index


def _is_keyed(constraint: object) -> bool:
    """Whether it is a planting that was told what happens on certain frames."""
    if not isinstance(constraint, FootPlant):
        return False
    numbers = [
        constraint.sliding,
        *(each.contact for each in constraint.legs),
        *(each.contact for each in constraint.touches),
    ]
    return bool(constraint.footprints) or any(isinstance(each, Keys) for each in numbers)
