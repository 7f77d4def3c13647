"""Each way to install does the main job outside the checkout. Blender is the one in BLENDER, or on the PATH."""

import os
import re
import shutil
import site
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import ROOT, feet, scenes
from support.command import opened

import ik_addon
from ik_addon.examples import walker

BLENDER = shutil.which(os.environ.get("BLENDER", "blender"))
EXTENSION = "bl_ext.user_default.ik_stack"
WITHOUT_BLENDER = """
import importlib.metadata, numpy
from ik_addon.core import FootPlant, GroundChoice, HeightField, Scene, Skin, Stack
from ik_addon.examples import walker

pose = walker.walk(2.0, speed=1.15)
slope = {GroundChoice(): HeightField(lambda x, y: -0.25 * y)}
scene = Scene(numpy.arange(len(pose)), grounds=slope, skin=Skin(**numpy.load("skin.npz")))
matrices = Stack.of(FootPlant()).solve(pose, scene)[0].world_matrices()
numpy.savez("planted.npz", **dict(zip(pose.skeleton.names, matrices.swapaxes(0, 1))))
print(*sorted(each.name for each in importlib.metadata.distributions()))
"""


def call(folder, *command, status=0):
    """Run in `folder`, which is also Blender's user folder, and return all that was printed."""
    (folder / "user").mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"BLENDER_USER_RESOURCES": str(folder / "user"), "PWD": str(folder)}
    done = subprocess.run(list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def in_wheel(folder, code):
    return call(folder, sys.executable, "-uc", f"import bpy, os, sys\n{code}\nos._exit(0)")


def assert_planted(path):
    feet.assert_planted(scenes.soles(opened(path)), feet.hills)


@pytest.fixture
def folder(tmp_path):
    """A folder with a walk that slides and floats, and the hills for it, as a .blend and as glTF."""
    (folder := tmp_path / "a folder").mkdir()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scenes.terrain(feet.hills)
    bpy.ops.export_scene.gltf(filepath=str(folder / "hills.glb"))
    bpy.data.objects.remove(bpy.data.objects["Ground"])
    scenes.walking(2.0)
    bpy.ops.export_scene.fbx(filepath=str(folder / "walk.fbx"), add_leaf_bones=False, bake_anim_simplify_factor=0)
    scenes.terrain(feet.hills)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "walk.blend"))
    return folder


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the present sources, so that building leaves nothing in the checkout."""
    (clone := tmp_path_factory.mktemp("sources") / "a clone").mkdir()
    for name in ("ik_addon", "scripts"):
        shutil.copytree(ROOT / name, clone / name)
    for name in (".gitignore", "LICENSE", "README.md", "blender_manifest.toml", "pyproject.toml"):
        shutil.copy(ROOT / name, clone)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--message=Sources"]):
        call(clone, "git", *command)
    return clone


@pytest.fixture(scope="module")
def built(clone):
    call(clone, sys.executable, "scripts/build.py")
    return clone / "dist" / f"ik_stack-{ik_addon.__version__}.zip"


def environment_with(folder, requirement, borrowing=False):
    """The scripts of a new environment. One that is `borrowing` sees our packages, so pip need not fetch bpy."""
    venv.create(home := folder / "an environment")
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    if borrowing:
        next(home.rglob("site-packages")).joinpath("borrowed.pth").write_text("\n".join(site.getsitepackages()))
    call(folder, sys.executable, "-m", "pip", "--python", home, "install", "--no-compile", requirement)
    return scripts


def test_the_zip_keeps_the_rules_for_extensions(built, tmp_path):
    (validator,) = Path(bpy.utils.system_resource("SCRIPTS")).rglob("blender_ext.py")
    assert "Success" in call(tmp_path, sys.executable, validator, "validate", built)
    with zipfile.ZipFile(built) as archive:
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
        assert {"LICENSE", "__init__.py", *(each[2:] for each in manifest["wheels"])} < set(archive.namelist())
        code = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".py"))
    assert not re.search(
        rb"sys\.(path|meta_path|modules\[)|\b(eval|exec)\(|import (socket|distributed|urllib.request)", code
    )
    assert manifest["license"] == ["SPDX:GPL-3.0-or-later"]
    assert len(manifest["copyright"]) == 1 + len(manifest["wheels"])
    assert "blender" not in manifest["name"].lower()
    assert re.fullmatch(r".{1,63}\w", manifest["tagline"])
    assert list(manifest["permissions"]) == ["files"]


def test_the_zip_installs_in_the_bpy_wheel_starts_light_and_plants(built, folder):
    install = f"package_install_files(filepath={str(built)!r}, repo='user_default', enable_on_install=False)"
    in_wheel(folder, f"bpy.ops.extensions.{install}")
    installed = folder / "user" / "extensions" / "user_default" / "ik_stack"
    before = set(installed.rglob("*"))
    in_wheel(
        folder,
        f"""
bpy.ops.preferences.addon_enable(module="{EXTENSION}")
bpy.ops.mesh.primitive_cube_add()
bpy.context.scene.frame_set(2)
assert "{EXTENSION}" in sys.modules and "{EXTENSION}.core" not in sys.modules
bpy.ops.wm.open_mainfile(filepath="walk.blend")
bpy.ops.ik_stack.plant_feet()
bpy.ops.wm.save_as_mainfile(filepath=os.path.abspath("live.blend"))
bpy.ops.ik_stack.bake()
bpy.ops.ik_stack.export(filepath="baked.fbx")
bpy.ops.ik_stack.save_recipe(filepath=os.path.abspath("stack.toml"))
assert bpy.context.window_manager.ik_stack_api.__name__ == "{EXTENSION}.api"
(wheels,) = {{each for each in sys.path if each.startswith(os.environ["BLENDER_USER_RESOURCES"]) and "site-" in each}}
assert {{"c3d", "tomlkit"}} < set(os.listdir(wheels))
bpy.ops.preferences.addon_disable(module="{EXTENSION}")
assert not dir(bpy.ops.ik_stack) and "ik_addon" not in sys.modules
""",
    )
    assert_planted(folder / "live.blend")
    baked = scenes.joints(opened(folder / "baked.fbx"), range(61))
    assert baked == pytest.approx(scenes.joints(opened(folder / "live.blend")), abs=1e-3)
    assert [each for each in set(installed.rglob("*")) - before if "__pycache__" not in each.parts] == []


@pytest.mark.skipif(not BLENDER, reason="needs a Blender: put one on the PATH, or its path in BLENDER")
def test_the_zip_installs_in_blender_and_gives_it_a_command(built, folder):
    assert "Success" in call(folder, BLENDER, "--command", "extension", "validate", built)
    call(folder, BLENDER, "--command", "extension", "install-file", "--repo", "user_default", "--enable", built)
    numpy_loaded = "import sys; sys.exit(3 + ('numpy' in sys.modules))"
    as_shipped = subprocess.call([BLENDER, "--background", "--factory-startup", "--python-expr", numpy_loaded])
    call(folder, BLENDER, "--background", "--python-expr", numpy_loaded, status=as_shipped)
    from_clone = [BLENDER, "--background", "--python", built.parents[1] / "scripts" / "bake.py", "--"]
    call(folder, *from_clone, "walk.blend", "--out=planted.blend")
    assert_planted(folder / "planted.blend")
    assert "pass planted.blend" in call(folder, BLENDER, "--command", "ik_stack", "check", "planted.blend")
    export = "import bpy; bpy.ops.ik_stack.export(filepath='exported.fbx')"
    call(folder, BLENDER, "--background", "planted.blend", "--python-exit-code", "1", "--python-expr", export)
    feet.assert_planted(feet.soles(scenes.posed(opened(folder / "exported.fbx"), range(61))), feet.hills)
    remote = ["--command", "ik_stack", "check", "planted.blend", "--scheduler=tcp://127.0.0.1:1"]
    assert "uses no network" in call(folder, BLENDER, *remote, status=1)
    # Two inputs, so that the command starts a worker too.
    bake = [BLENDER, "--command", "ik_stack", "bake"]
    assert "1 of 2" in call(folder, *bake, "walk.fbx", "gone.bvh", "--ground=hills.glb", "--out=clean", status=1)
    feet.assert_planted(feet.soles(scenes.posed(opened(folder / "clean" / "walk.fbx"), range(61))), feet.hills)


def test_a_git_url_installs_the_command(clone, folder):
    scripts = environment_with(folder, f"git+{clone.as_uri()}", borrowing=True)
    assert ik_addon.__version__ in call(folder, scripts / "ik-stack", "--version")
    call(folder, scripts / "ik-stack", "bake", "walk.blend", "--out", "planted.blend")
    assert_planted(folder / "planted.blend")


def test_the_wheel_plants_with_numpy_alone_and_bakes_once_it_has_bpy(clone, folder):
    call(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", clone)
    (wheel,) = folder.glob(f"ik_stack-{ik_addon.__version__}-py3-none-any.whl")
    scripts = environment_with(folder, wheel)
    np.savez(
        folder / "skin.npz",
        **{name: each for name, each in vars(feet.skin(walker.skeleton())).items() if each is not None},
    )
    assert call(folder, scripts / "python", "-c", WITHOUT_BLENDER).split() == [
        "charset-normalizer",
        "ik-stack",
        "numpy",
        "tomlkit",
    ]
    feet.assert_planted(feet.soles(dict(np.load(folder / "planted.npz"))), feet.slope)
    for inputs in (["walk.blend"], ["walk.blend", "example:stairs"]):
        said = call(folder, scripts / "ik-stack", "bake", *inputs, "--out", "clean/", status=1)
        assert "pip install bpy" in said
        assert "Traceback" not in said

    shutil.rmtree(scripts.parent)
    scripts = environment_with(folder, f"{wheel}[bpy]", borrowing=True)
    call(folder, scripts / "ik-stack", "bake", "walk.blend", "example:four_bar", "--out", "clean/")
    assert_planted(folder / "clean" / "walk.blend")
