"""Build the extension's zip into dist/. It needs no Blender."""

import argparse
import re
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build(folder: Path) -> Path:
    """An extension has its package's contents beside the manifest, at the top of the zip."""
    package, manifest = ROOT / "ik_addon", ROOT / "blender_manifest.toml"
    version = re.findall(r'^version = "(.+)"', manifest.read_text(encoding="utf-8"), re.MULTILINE)[0]
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    files.update({path.name: path for path in (manifest, ROOT / "LICENSE")})
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"ik_stack-{version}.zip"
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name)  # with a fixed date, so that a build can be repeated exactly
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files[name].read_bytes(), zipfile.ZIP_DEFLATED)
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="FOLDER")
    print(build(parser.parse_args().out))
