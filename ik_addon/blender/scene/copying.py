"""The constraints through which a rig's bones copy the preview. They are no part of its own animation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

NAME = "IK Stack"


def is_ours(constraint: Any) -> bool:
    return constraint.type == "COPY_TRANSFORMS" and constraint.name == NAME


def copies(rig: Any) -> list[tuple[Any, Any]]:
    """The bones that show the preview, each with its constraint."""
    found = ((bone, bone.constraints.get(NAME)) for bone in rig.pose.bones)
    return [(bone, constraint) for bone, constraint in found if constraint and is_ours(constraint)]


@contextmanager
def muted(rig: Any, when: bool = True) -> Iterator[None]:
    showing = [constraint for _, constraint in copies(rig) if constraint.enabled] if when else []
    try:
        for constraint in showing:
            constraint.enabled = False
        yield
    finally:
        for constraint in showing:
            constraint.enabled = True
