"""The solver core. It needs numpy alone, and solves all frames at once."""

from . import quaternions, recipe, settings
from .body.legs import Leg
from .constraints import (
    TYPES,
    Aim,
    Ccd,
    Contact,
    Convert,
    Copy,
    Cycle,
    Fabrik,
    FootPlant,
    HandPose,
    Jacobian,
    LookAt,
    Mirror,
    Retarget,
    Retime,
    RootMotion,
    Smooth,
    Spline,
    Spring,
    Twist,
    TwoBone,
    VelocityLimit,
    add_type,
    remove_type,
)
from .constraints.foot_plant import Footprint, Touch
from .constraints.full_body import FullBody, Goal, Loop, Marker, Pin
from .constraints.gait import Gait
from .constraints.retarget import Pair
from .constraints.servo_leg import ServoLeg
from .constraints.shapes import Capsule
from .curve import Curve
from .errors import IKError
from .ground import Ground, HeightField, Hits
from .joints import Coordinate, Joint
from .outcome import Outcome, Reason
from .pose import Pose
from .robots.servos import Servo
from .scene import Scene
from .skeleton import Bone, Skeleton
from .skin import Skin
from .stack import Constraint, Entry, Report, Stack
from .values import GroundChoice, Keys, Target

__all__ = [
    "TYPES",
    "Aim",
    "Bone",
    "Capsule",
    "Ccd",
    "Constraint",
    "Contact",
    "Convert",
    "Coordinate",
    "Copy",
    "Curve",
    "Cycle",
    "Entry",
    "Fabrik",
    "FootPlant",
    "Footprint",
    "FullBody",
    "Gait",
    "Goal",
    "Ground",
    "GroundChoice",
    "HandPose",
    "HeightField",
    "Hits",
    "IKError",
    "Jacobian",
    "Joint",
    "Keys",
    "Leg",
    "LookAt",
    "Loop",
    "Marker",
    "Mirror",
    "Outcome",
    "Pair",
    "Pin",
    "Pose",
    "Reason",
    "Report",
    "Retarget",
    "Retime",
    "RootMotion",
    "Scene",
    "Servo",
    "ServoLeg",
    "Skeleton",
    "Skin",
    "Smooth",
    "Spline",
    "Spring",
    "Stack",
    "Target",
    "Touch",
    "Twist",
    "TwoBone",
    "VelocityLimit",
    "add_type",
    "quaternions",
    "recipe",
    "remove_type",
    "settings",
]
