"""Run us and our peers side by side, and print the tables of docs/benchmarks.md. Status 1 if a target is missed."""

import argparse
import importlib
import sys
from pathlib import Path

import environment

sys.path.insert(0, str(environment.ROOT))

# Each part, with the peers that it imports and what installs them.
PARTS = {
    "quality": {},
    "speed": {"ikpy": "ikpy==4.*"},
    "retarget": {},
    "edits": {},
    "startup": {},
    "hour": {},
    "library": {},
    "reach": {"ikpy": "ikpy==4.*"},
    "shoulder": {"pinocchio": "pin>=3.9", "proxsuite": "proxsuite", "casadi": "casadi"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument(
        "--count", type=int, default=1000, help="targets or frames for each case; a fifth as many clips"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--clips", type=Path, metavar="FOLDER", help="for quality: these clips, in place of the examples"
    )
    given = parser.parse_args()
    if given.clips and not (given.clips.is_dir() and given.parts == ["quality"]):
        parser.error("--clips takes a folder that exists, and the part quality alone.")
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}. Choose from {', '.join(PARTS)}.")
    parts = given.parts or list(PARTS)
    peers = {module: package for part in parts for module, package in PARTS[part].items()}
    # Pinocchio is built for numpy 2, which only the newest bpy has.
    release = "5.2" if "shoulder" in parts else ""
    environment.enter_unless_importable("bpy", *peers, packages=list(peers.values()), release=release)

    from ik_addon.cli import leave

    missed = False
    for part in parts:
        for table in importlib.import_module(f"benchmarks.{part}").run(
            given.count, given.seed, *filter(None, [given.clips])
        ):
            print(table, flush=True)
            missed |= bool(table.missed)
    leave(int(missed))
