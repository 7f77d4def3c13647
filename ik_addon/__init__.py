"""IK Stack. Blender is imported only on `register`, so `ik_addon.core` works without it."""

from importlib import import_module

__version__ = "2.0.0"


def register() -> None:
    import_module(".registration", __name__).register()


def unregister() -> None:
    import_module(".registration", __name__).unregister()
