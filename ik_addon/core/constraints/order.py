"""Where a new entry goes in a stack."""

from collections.abc import Sequence

from ..values import Keys
from .foot_plant import FootPlant
from .full_body import FullBody
from .hand_pose import HandPose
from .loop import Cycle
from .mirror import Mirror
from .retarget import Retarget
from .retime import Retime
from .root_motion import RootMotion
from .smooth import Smooth

# A stack ends with these. Planting follows what moves the feet, and sees the clip at its own pace.
FINISHING: tuple[type, ...] = (HandPose, Mirror, Cycle, FootPlant, Retime, RootMotion)
# These work on the clip itself, so each goes below the last of the types that make its input, and above any posing.
FOLLOWS: dict[type, tuple[type, ...]] = {
    Retarget: (Retarget,),
    Smooth: (Retarget, Smooth),
    FootPlant: (Retarget, Smooth, Mirror, Cycle, FootPlant),
}
PLACED = {*FOLLOWS, *FINISHING}


def place_in_panel(kind: type, constraints: Sequence[object]) -> int:
    """The index for an entry of a `PLACED` type that a button or the menu adds."""
    if kind not in FOLLOWS:
        return place_for(kind, constraints)

    def makes_input(each: object) -> bool:
        fits_markers = isinstance(each, FullBody) and bool(each.capture) and kind is not Retarget
        return fits_markers or isinstance(each, FOLLOWS[kind])

    return max((index for index, each in enumerate(constraints, 1) if makes_input(each)), default=0)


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
