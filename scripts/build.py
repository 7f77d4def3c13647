"""Build the extension's zip into dist/. It needs no Blender."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from environment import BUNDLED, ROOT

# For the pip package alone. An extension may not use the network unasked, or register modules under other names.
LEFT_OUT = {"jobs/cluster.py", "jobs/node.py", "cli/worker.py"}


def build(folder: Path) -> Path:
    """An extension has its package's contents beside the manifest, at the top of the zip."""
    package, manifest = ROOT / "ik_addon", (ROOT / "blender_manifest.toml").read_text(encoding="utf-8")
    version = re.findall(r'^version = "(.+)"', manifest, re.MULTILINE)[0]
    sources = [*package.rglob("*.py"), *package.rglob("*.json")]
    files = {path.relative_to(package).as_posix(): path.read_bytes() for path in sources}
    files = {name: content for name, content in files.items() if name not in LEFT_OUT}
    wheels = _wheels()
    manifest = manifest.replace(
        "\n[permissions]", f"wheels = {json.dumps([f'./{name}' for name in wheels])}\n\n[permissions]"
    )
    files.update(wheels)
    files.update({"LICENSE": (ROOT / "LICENSE").read_bytes(), "blender_manifest.toml": manifest.encode()})
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"ik_stack-{version}.zip"
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that a build can be repeated exactly
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
    return target


def _wheels() -> dict[str, bytes]:
    """They are pure Python, and need nothing that Blender lacks. The manifest has their copyright."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--retries=1", "--dest", folder]
        command = [sys.executable, "-m", "pip", "download", *options, *BUNDLED]
        if subprocess.run(command, capture_output=True).returncode:
            lack = "so this build neither reads C3D files nor saves recipes and maps"
            print(f"warning: pip cannot fetch {' and '.join(BUNDLED)}, {lack}.", file=sys.stderr)
        return {f"wheels/{path.name}": path.read_bytes() for path in Path(folder).glob("*.whl")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="FOLDER")
    print(build(parser.parse_args().out))
