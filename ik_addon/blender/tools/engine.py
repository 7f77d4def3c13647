"""Export for Engine: the command line's export, run on a copy of the file so that the open one stays as it is."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import bpy

from ...core import IKError

WORKER = str(Path(__file__).resolve().parents[2] / "cli" / "worker.py")


def export(rig: Any, path: Path, contacts: bool) -> list[str]:
    """Write the character with its baked takes, baking the present one if it is live. Returns their names."""
    if path.suffix.lower() not in (".fbx", ".glb", ".gltf"):
        raise IKError(f'cannot export "{path.name}" for an engine. End the name in .fbx, .glb or .gltf.')
    blender = bpy.app.binary_path
    launcher = (
        [blender, "--background", "--factory-startup", "--python", WORKER, "--"]
        if blender
        else [sys.executable, WORKER]
    )
    with tempfile.TemporaryDirectory() as folder:
        copy, report = Path(folder, "scene.blend"), Path(folder, "report.json")
        bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, relative_remap=True)
        options = [
            f"--out={path}",
            f"--armature={rig.name}",
            f"--report={report}",
            "--as-baked",
            *["--contacts"] * contacts,
        ]
        worker = subprocess.run(
            [*launcher, "bake", str(copy), *options], capture_output=True, text=True, errors="replace", check=False
        )
        if not report.exists():
            raise IKError(f"the exporter ended with status {worker.returncode}. {worker.stderr.strip()[-300:]}")
        (result,) = json.loads(report.read_text(encoding="utf-8"))["inputs"]
    if "error" in result:
        raise IKError(result["error"])
    return [clip["action"] for clip in result["clips"]]
