"""The objects and collections that settings point at.

Blender clears a pointer when its object is deleted, which would read as another choice. So its name is kept beside it.
"""

from typing import Any, NamedTuple

SUFFIX = "_name"


def remember(group: Any, pointer: str) -> None:
    """Call this when the user picks, or clears a pick."""
    picked = getattr(group, pointer)
    name = picked.name if picked and _is_placed(picked) else ""
    if getattr(group, pointer + SUFFIX) != name:
        setattr(group, pointer + SUFFIX, name)


class Pointer(NamedTuple):
    group: Any
    name: str  # of the property
    setting: str
    must_be_seen: bool = False  # deleting in the viewport leaves an object in the file, in no collection

    def deleted(self) -> str:
        """The name of what was picked, if it is gone."""
        picked, name = getattr(self.group, self.name), getattr(self.group, self.name + SUFFIX)
        if picked is None:
            return name
        is_unseen = self.must_be_seen and name and not picked.library and not _is_placed(picked)
        return picked.name if picked.is_missing or is_unseen else ""

    def follow(self) -> None:
        """Keep up with a new name, and with a file that was saved without one."""
        picked = getattr(self.group, self.name)
        if picked and picked.name != getattr(self.group, self.name + SUFFIX) and not self.deleted():
            remember(self.group, self.name)


def _is_placed(picked: Any) -> bool:
    return bool(getattr(picked, "users_collection", True))
