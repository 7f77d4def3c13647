"""Any Blender struct as plain values."""

from typing import Any

# These change as the user clicks around, and say nothing of the work.
INTERFACE_STATE = frozenset({"active", "is_active", "select", "show_expanded"})


def values(struct: Any) -> dict[str, Any]:
    """The numbers, texts and options that can be set on it."""
    return {
        each.identifier: getattr(struct, each.identifier)[:] if _is_array(each) else getattr(struct, each.identifier)
        for each in struct.bl_rna.properties
        if not (each.is_readonly or each.type in ("POINTER", "COLLECTION") or each.identifier in INTERFACE_STATE)
    }


def _is_array(declared: Any) -> bool:
    return getattr(declared, "is_array", False)
