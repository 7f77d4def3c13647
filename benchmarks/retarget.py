"""A retarget with self-collision beside release 1.1.0's, which has none. That release comes from git's history."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy

from . import scenes
from .table import Table

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "dd16e408bcdab9f2ad3e3a6e587fc80198c73423"
ROUNDS, TARGET = 5, 1.5
# Each release needs a process of its own. For each line that it reads, it bakes so many entries of the command's stack.
BAKER = """
import os, sys, time, bpy
sys.path.insert(0, os.getcwd())
import ik_addon
from ik_addon import api
ik_addon.register()
for line in sys.stdin:
    bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
    entries = api.Retarget("Source", contacts=True, touching=True), api.FootPlant(parts="body")
    started = time.process_time()
    api.bake(bpy.data.objects["Character"], api.Stack.of(*entries[: int(line)]))
    print("took", time.process_time() - started, flush=True)
os._exit(0)
"""


def run(count: int, seed: int) -> Iterator[Table]:
    title = f"A walk of {count // 2:,} frames onto a stout body"
    table = Table(title, ["stack", "with self-collision", "release 1.1.0, without", "times as long", "target"])
    with tempfile.TemporaryDirectory() as folder:
        _stout_character(count // 2)
        bpy.ops.wm.save_as_mainfile(filepath=(scene := str(Path(folder, "scene.blend"))))
        for name, pairs in _compared(scene, _checked_out(Path(folder, "release"))):
            times = (f"{1000 * statistics.median(each):,.0f} ms" for each in zip(*pairs, strict=True))
            ratio = statistics.median(ours / theirs for ours, theirs in pairs)
            table.add(name, *times, f"{ratio:.2f}", TARGET, met=ratio <= TARGET)
    yield table


def _checked_out(folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", RELEASE], check=True)
    return folder


def _stout_character(count: int) -> None:
    """Its trunk is twice as wide as the source's, so its arms are inside on every frame."""
    frames = scenes.start(count)
    source, rig = (scenes.human(frames)[0] for _ in range(2))
    source.name, rig.name = "Source", "Character"
    rig.animation_data_clear()
    (mesh,) = rig.children
    trunk = {mesh.vertex_groups[name].index for name in ("Hips", "Spine")}
    for vertex in (each for each in mesh.data.vertices if each.groups[0].group in trunk):
        vertex.co.xy *= 2


def _compared(scene: str, release: Path) -> Iterator[tuple[str, list[list[float]]]]:
    """Our seconds of process time and the release's, taken in turns. The first of each loads the modules."""
    how: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    how["env"] = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # or idle threads would count
    with ExitStack() as running:
        bakers = [
            running.enter_context(subprocess.Popen([sys.executable, "-c", BAKER, scene], cwd=root, **how))
            for root in (ROOT, release)
        ]
        for entries, name in enumerate(("Retarget", "Retarget and Foot Plant, as --source has them"), 1):
            yield name, [[_seconds(baker, entries) for baker in bakers] for _ in range(ROUNDS + 1)][1:]


def _seconds(baker: Any, entries: int) -> float:
    print(entries, file=baker.stdin)
    for line in baker.stdout:
        if line.startswith("took"):
            return float(line.split()[1])
    raise RuntimeError("A bake failed. Its error is above.")
