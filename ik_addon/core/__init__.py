"""The solver core. It needs numpy alone, and solves all frames at once."""

from .constraints import TYPES, FootPlant, TwoBone
from .errors import IKError
from .feet.legs import Leg
from .ground import Ground, HeightField
from .outcome import Outcome, Reason
from .pose import Pose
from .scene import Scene
from .skeleton import Bone, Skeleton
from .skin import Skin
from .stack import Entry, Report, Stack
from .values import GroundChoice, Keys, Target

__all__ = [
    "TYPES",
    "Bone",
    "Entry",
    "FootPlant",
    "Ground",
    "GroundChoice",
    "HeightField",
    "IKError",
    "Keys",
    "Leg",
    "Outcome",
    "Pose",
    "Reason",
    "Report",
    "Scene",
    "Skeleton",
    "Skin",
    "Stack",
    "Target",
    "TwoBone",
]
