"""The project's own Python environment, made on first use. This file runs on any Python from 3.8."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = ROOT / ".environments"
INSIDE = "IK_STACK_ENVIRONMENT"
# bpy has wheels for these two Pythons alone. Each gets its long-term release.
BPY = {"3.11": "4.5", "3.13": "5.2"}
RELEASES = {"4.2": "3.11", "4.5": "3.11", "5.2": "3.13"}
BUNDLED = ["c3d==0.6.*", "tomlkit==0.15.*"]  # what Blender lacks: one reads marker files, and one writes recipes
LINUX_LIBRARIES = ["libgl1", "libsm6", "libxfixes3", "libxi6", "libxkbcommon0", "libxrender1"]


def enter_unless_importable(*modules: str, packages: Sequence[str] = (), release: str = "") -> None:
    """Run the calling script again in the project's environment, if this Python lacks one of `modules`."""
    if os.environ.get(INSIDE) or all(importlib.util.find_spec(module) for module in modules):
        return
    command, inside = [str(with_bpy(*packages, release=release)), *sys.argv], {**os.environ, INSIDE: "1"}
    if os.name == "posix":
        os.execve(command[0], command, inside)  # so that a signal to this process reaches the script
    sys.exit(subprocess.call(command, env=inside))


def with_bpy(*packages: str, release: str = "") -> Path:
    """The Python of an environment that has `packages` and bpy: of this `release`, or else the handiest."""
    version, base = _base_python([RELEASES[release]] if release else list(BPY))
    release = release or BPY[version]
    python = prepare(
        f"bpy-{release}", base, [f"bpy=={release}.*", "numpy<2" if version == "3.11" else "numpy", *BUNDLED, *packages]
    )
    trial = subprocess.run([str(python), "-c", "import bpy, os; os._exit(0)"], capture_output=True, text=True)
    if trial.returncode:
        cause = (trial.stderr.strip().splitlines() or [f"status {trial.returncode}"])[-1]
        sys.exit(
            f"error: bpy is installed but does not start: {cause}\n"
            f"A bare Linux server needs: apt-get install {' '.join(LINUX_LIBRARIES)}"
        )
    return python


def prepare(name: str, base: str, packages: list[str]) -> Path:
    """Make an environment from the Python `base`, or bring it up to date, and return its Python."""
    folder = ENVIRONMENTS / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    done = folder / f"installed-{hashlib.sha256(repr(packages).encode()).hexdigest()[:12]}"
    if not (done.exists() and python.exists()):
        print(f"Installing {', '.join(packages)} into {folder}", file=sys.stderr, flush=True)
        if not python.exists() or not list(folder.glob("installed-*")):
            _run([base, "-m", "venv", "--clear", str(folder)], "On Debian and Ubuntu, install python3-venv.")
        _run([str(python), "-m", "pip", "install", "--quiet", *packages], "Check that pip can reach its index.")
        done.touch()
    return python


def _base_python(versions: list[str]) -> tuple[str, str]:
    """A Python of one of these versions: this one, one on the PATH, or one that uv fetches."""
    own = f"{sys.version_info[0]}.{sys.version_info[1]}"
    if own in versions:
        return own, sys.executable
    for version in versions:
        for command in ([f"python{version}"], ["py", f"-{version}"]):
            if shutil.which(command[0]):
                asked = [*command, "-c", "import ensurepip, sys; print(sys.executable)"]
                found = subprocess.run(asked, capture_output=True, text=True)
                if not found.returncode:
                    return version, found.stdout.strip()
    uv = [str(prepare("uv", sys.executable, ["uv"])), "-m", "uv", "python"]
    os.environ.setdefault("UV_PYTHON_INSTALL_DIR", str(ENVIRONMENTS / "pythons"))
    _run([*uv, "install", "--no-bin", versions[0]], f"Install Python {' or '.join(versions)} yourself, on the PATH.")
    return versions[0], subprocess.check_output([*uv, "find", "--no-project", versions[0]], text=True).strip()


def _run(command: list[str], way_out: str) -> None:
    if subprocess.call(command, stdout=sys.stderr):
        sys.exit(f"error: `{' '.join(command)}` failed. {way_out}")
