"""IK Stack. Blender is imported only on `register`, so `ik_addon.core` works without it."""

import sys
from importlib import import_module

__version__ = "1.0.0"

if __name__ == "ik_addon":  # an extension's name depends on where it was installed, so no script imports from it
    sys.meta_path.insert(0, import_module(".former_paths", __name__).Finder)


def register() -> None:
    import_module(".registration", __name__).register()


def unregister() -> None:
    import_module(".registration", __name__).unregister()
