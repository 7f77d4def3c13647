"""The names of `backend`, which is imported when the first is used, so that Blender starts without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backend import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("__"):  # the import system asks every module for its __path__
            raise AttributeError(name)
        return getattr(import_module(".backend", __package__), name)
