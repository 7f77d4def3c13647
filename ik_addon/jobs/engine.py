"""Export for Engine: the command line's export, run on a copy of the file so that the open one stays as it is."""

import tempfile
from pathlib import Path
from typing import Any

import bpy

from ..core import IKError
from .calls import Job
from .launch import launcher
from .workers import Worker

TIMEOUT = 3600.0  # seconds


def export(
    rig: Any,
    path: Path,
    contacts: bool,
    engine: str = "",
    all_bones: bool = False,
    events: bool = False,
    at_origin: bool = True,
) -> list[str]:
    """Write the character with its baked takes, baking the present one if it is live. Returns their names."""
    if path.suffix.lower() not in (".fbx", ".glb", ".gltf"):
        raise IKError(f'cannot export "{path.name}" for an engine. End the name in .fbx, .glb or .gltf.')
    worker = Worker(launcher(), TIMEOUT)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "scene.blend")
        bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, relative_remap=True)
        try:
            result = worker.do(
                Job(
                    str(copy),
                    path,
                    armature=rig.name,
                    as_baked=True,
                    contacts=contacts,
                    engine=engine or None,
                    all_bones=all_bones,
                    events=events,
                    root_start=None if at_origin else "keep",
                ),
                Path.cwd(),
            )
        finally:
            worker.stop()
    if "error" in result:
        raise IKError(result["error"])
    return [clip["action"] for clip in result["clips"]]
