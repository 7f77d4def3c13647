import pytest

import ik_addon


@pytest.fixture(autouse=True)
def empty_scene():
    import bpy  # pytest-blender reads this file outside Blender first

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    ik_addon.register()
    yield
    ik_addon.unregister()
