import contextlib
import os
import sys

import pytest

with contextlib.suppress(ImportError):  # a real Blender runs only the tests that need no hypothesis
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
    settings.load_profile("seeded")

STATUS = pytest.StashKey[int]()


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[STATUS] = int(exitstatus)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    """Some bpy wheels crash while Python shuts down, which would turn a pass into a failure."""
    if "bpy" in sys.modules and STATUS in config.stash:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(config.stash[STATUS])


@pytest.fixture(scope="session", autouse=True)
def fresh_context():
    """In Blender 4.3, a script that has read `context.tool_settings`, as Rigify does, leaves a pointer to the window's
    owner that dangles after a file is loaded. The glTF add-on then writes through it. Reading it again renews it."""
    if bpy := sys.modules.get("bpy"):
        bpy.app.handlers.load_post.append(bpy.app.handlers.persistent(lambda *_: bpy.context.tool_settings))
