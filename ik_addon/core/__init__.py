"""The solver core. It needs numpy alone, and solves all frames at once."""

from . import recipe
from .constraints import TYPES, Ccd, Fabrik, FootPlant, Jacobian, Spline, TwoBone
from .constraints.foot_plant import Footprint
from .constraints.shapes import Capsule
from .curve import Curve
from .errors import IKError
from .feet.legs import Leg
from .ground import Ground, HeightField
from .joints import Joint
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
    "Capsule",
    "Ccd",
    "Curve",
    "Entry",
    "Fabrik",
    "FootPlant",
    "Footprint",
    "Ground",
    "GroundChoice",
    "HeightField",
    "IKError",
    "Jacobian",
    "Joint",
    "Keys",
    "Leg",
    "Outcome",
    "Pose",
    "Reason",
    "Report",
    "Scene",
    "Skeleton",
    "Skin",
    "Spline",
    "Stack",
    "Target",
    "TwoBone",
    "recipe",
]
