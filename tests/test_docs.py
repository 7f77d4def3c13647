"""The manual's examples run, its links lead somewhere, and its reference is current."""

import csv
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import ROOT, feet, scenes, stand_ins
from support.command import LAUNCHER, bake, opened

import ik_addon
from ik_addon import api, cli
from ik_addon.blender.storage import schema
from ik_addon.cli.arguments import parse
from ik_addon.core.constraints import BUILT_IN

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# The ways to reach our command line. All take the same arguments, and test_build.py installs and starts each.
LAUNCHERS = {
    "python scripts/bake.py ": "bake ",
    "blender --background --python scripts/bake.py -- ": "bake ",
    "blender --command ik_stack ": "",
    "ik-stack ": "",
}
PLACEHOLDERS = {"INPUT...": "walk.fbx", "PATH": "out.glb"}


def blocks(language):
    for page in PAGES:
        for number, text in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)):
            yield f"{page.stem}-{number}", text


def examples(language):
    return [pytest.param(text, id=name) for name, text in blocks(language) if "[[take]]" not in text]


def commands():
    """The words of each shell command, once, and for our command line without those that start it."""
    found = {}
    for _, text in blocks("sh"):
        for line in map(str.strip, text.replace("\\\n", " ").splitlines()):
            start = next((each for each in LAUNCHERS if line.startswith(each)), None)
            line = f"ik-stack {LAUNCHERS[start]}{line.removeprefix(start)}" if start else line
            line = line.replace("bake check ", "check ")
            words = [PLACEHOLDERS.get(word, word) for word in shlex.split(line, comments=True)]
            found |= {" ".join(words): words} if words else {}
    return found


def commands_of(*programs):
    return [pytest.param(words[1:], id=line) for line, words in commands().items() if words[0] in programs]


@pytest.fixture(autouse=True)
def add_on():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    ik_addon.register()
    yield
    for kind in api.TYPES[len(BUILT_IN) :]:
        api.unregister_type(kind)
    ik_addon.unregister()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    stand_ins.write(folder := tmp_path_factory.mktemp("stand-ins"))
    (folder / "set.toml").write_text('character = "knight.glb"\nout = "set.glb"\n[[take]]\nsource = "walk.bvh"')
    (folder / "trot.toml").write_text(dict(blocks("toml"))["robots-0"])
    return folder


@pytest.fixture
def folder(files, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(files, tmp_path / "work"))
    return folder


def test_no_example_is_left_out():
    assert {each for page in PAGES for each in re.findall(r"```(\w+)", page.read_text("utf-8"))} == {
        "python",
        "sh",
        "toml",
    }
    assert {words[0] for words in commands().values()} == {"ik-stack", "python", "pip", "blender"}
    scripts = {words[1] for words in commands().values() if words[0] == "python"}
    assert scripts == {"scripts/build.py", "scripts/demo.py", "scripts/check.py"}  # the last is what runs this


@pytest.mark.parametrize("text", examples("toml"))
def test_recipes_bake_and_move_their_rig(text, folder):
    (folder / "r.toml").write_text(text)
    source = "go2.urdf" if "FL_thigh" in text else "character.blend"
    assert bake(source, "--recipe=r.toml", "--frames=1:30", "--out=out.blend") == 0
    rig = opened(folder / "out.blend")
    baked, rig.ik_stack.live = scenes.joints(rig, (1, 15, 30)), False
    bpy.ops.ik_stack.restore_source()
    assert 0.01 < np.abs(scenes.joints(rig, (1, 15, 30)) - baked).max() < 2


@pytest.mark.parametrize("text", examples("python"))
def test_python_runs_and_checks_its_own_result(text):
    if "bpy" in text:
        scenes.terrain(feet.hills)
        scenes.walking(2.0)
    exec(text, {})
    assert "assert " in text or len(api.TYPES) > len(BUILT_IN)  # test_own_types.py goes on to use that type


@pytest.mark.parametrize("words", commands_of("ik-stack"))
def test_command_lines_write_their_output(words, folder):
    if "--scheduler" in words:  # its address is made up; test_cluster.py runs a real one
        words = [word for word in words if word not in ("--scheduler", parse(words).scheduler)]
    if words[0] == "check":
        status, rows = cli.run(words, LAUNCHER), list(csv.DictReader(parse(words).report.read_text().splitlines()))
        assert rows
        assert status == any(row["past_limits"] for row in rows)
        return
    assert cli.run(words, LAUNCHER) == 0
    out = Path("set.glb" if words[0] == "build" else words[words.index("--out") + 1]).absolute()
    written = [each for each in out.rglob("*.*") if each.name[0] != "."] if out.is_dir() else [out]
    assert written
    for path in written:
        if path.suffix == ".csv":
            assert np.ptp(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:], axis=0).max() > 0.005
        elif path.suffix == ".h":
            assert len(set(re.findall(r"\b1\d{3}\b", path.read_text()))) > 100  # pulses around 1,500 microseconds
        else:
            assert np.ptp(scenes.joints(opened(path), (2, 15, 30)), axis=0).max() > 0.1


def run_script(name, folder, *more):
    """Run it as the manual does, but into `folder`, and return what it left there as the manual would name it."""
    (words,) = (words for words in commands().values() if words[:2] == ["python", f"scripts/{name}"])
    subprocess.run([sys.executable, *words[1:], "--out", folder, *more], cwd=ROOT, check=True)
    return {f"{folder.name}/{each.name}" for each in folder.iterdir()}


def named_in_the_manual(folder):
    return set(re.findall(rf"\b{folder}/\S+\.\w+", "".join(page.read_text("utf-8") for page in PAGES)))


def test_the_build_has_the_name_that_the_manual_gives(tmp_path):
    assert run_script("build.py", tmp_path / "dist") == named_in_the_manual("dist")


def test_the_demo_shows_a_level_walk_above_one_that_climbs(tmp_path):
    assert run_script("demo.py", tmp_path / "demo", "--width=300") == named_in_the_manual("demo")
    pixels = np.reshape(bpy.data.images.load(str(tmp_path / "demo" / "before_after.png")).pixels[:], (200, 300, 4))
    after, before = np.split(np.abs(pixels[..., 0] - pixels[..., 2]) > 0.25, 2)  # the walker is orange, then blue

    def climb(row):
        left, right = (np.flatnonzero(part.any(axis=1)).max() for part in (row[:, :100], row[:, 200:]))
        return right - left

    assert abs(climb(before)) <= 2
    assert climb(after) > 15
    assert np.ptp(scenes.posed(opened(tmp_path / "demo" / "planted.blend"), (1, 160))["Hips"][:, 2, 3]) > 0.45


@pytest.mark.parametrize("words", commands_of("pip", "blender"))
def test_installing_is_told_as_test_build_does_it(words):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    in_blender = (
        f"--command extension install-file --repo user_default --enable dist/ik_stack-{ik_addon.__version__}.zip"
    )
    assert " ".join(words) in {"install .", *(f"install .[{each}]" for each in extras), in_blender}


def test_links_lead_somewhere():
    for page in PAGES:
        for link, _, heading in (
            each.partition("#") for each in re.findall(r"\]\((?!http)(.+?)\)", page.read_text("utf-8"))
        ):
            path = page.parent / link if link else page
            assert path.exists(), f"{page.name}: {link}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert heading in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles]


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["page"]()
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == page, "run python scripts/reference.py"
    stored = (ROOT / "ik_addon" / "blender" / "storage" / "schema.json").read_text("utf-8")
    assert stored == schema.built_in(), "run python scripts/reference.py"
