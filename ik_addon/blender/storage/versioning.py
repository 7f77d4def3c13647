"""The format version of stored stacks. docs/compatibility.md says when it goes up."""

from typing import Any

FORMAT_VERSION = 1


def refusal(rig: Any) -> str:
    """Why this release must leave the rig's stack alone; empty if it may work on it."""
    version = rig.ik_stack.version if hasattr(rig, "ik_stack") else 0  # scripts may bake with the add-on disabled
    if version <= FORMAT_VERSION:
        return ""
    return (
        f'the stack on "{rig.name}" was saved by a newer IK Stack, in format {version}, and this release reads '
        f"{FORMAT_VERSION}. It is left as it is. Update IK Stack."
    )
