"""Run ruff, import-linter, mypy and pytest, in environments set up on first use. Other arguments go to pytest."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import environment

# The stubs have a package named bpy too, so they get an environment of their own.
LINTERS = [
    "ruff==0.17.8",
    "mypy==2.5.0",
    "import-linter>=2.5,<3",
    "numpy==2.3.5",
    "charset-normalizer",
    "fake-bpy-module-4-5==20260730",
]
TESTERS = [
    "pytest>=8,<10",
    "pytest-xdist>=3.8,<4",
    "hypothesis>=6,<7",
    "yourdfpy==0.0.*",
    "distributed>=2024.1",
    "psutil",
]
SLOW = ["tests/blender", "tests/test_build.py", "tests/test_docs.py"]
IN_PARALLEL = ["--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder"]  # the slow files come first


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--all",
        action="store_true",
        help="also test on every supported bpy, and inside Blender",
    )
    parser.add_argument("--quick", action="store_true", help="only the tests of the core and the formats")
    parser.add_argument(
        "--blender",
        metavar="PATH",
        help="a Blender to try the zip in (default: $BLENDER, or the one on the PATH)",
    )
    given, for_pytest = parser.parse_known_args()
    for_pytest += [f"--ignore={each}" for each in SLOW] * given.quick
    named = given.blender or os.environ.get("BLENDER")
    if blender := shutil.which(named or "blender"):
        os.environ["BLENDER"] = blender = str(Path(blender).absolute())
    elif named or given.all:
        parser.error(f"there is no {named or 'blender'}. Name Blender's executable by --blender.")
    tester = str(environment.with_bpy(*TESTERS))
    linter = str(environment.prepare("linters", tester, LINTERS))
    commands = {
        "ruff": [linter, "-m", "ruff", "check"],
        "ruff format": [linter, "-m", "ruff", "format", "--check"],
        "import-linter": [str(Path(linter).with_name("lint-imports")), "--no-cache"],
        "mypy": [linter, "-m", "mypy"],
        "pytest": [tester, "-m", "pytest", *IN_PARALLEL, *for_pytest],
    }
    if given.all:
        for release in environment.RELEASES:
            if (other := str(environment.with_bpy(*TESTERS, release=release))) != tester:
                commands[f"pytest on bpy {release}"] = [other, "-m", "pytest", *IN_PARALLEL, *for_pytest]
        runner = str(environment.prepare("pytest-blender", tester, [TESTERS[0], "pytest-blender"]))
        # Without the exit code, a run that started no test would pass.
        inside = [
            "--blender-executable",
            str(blender),
            "tests/blender",
            "--",
            "--factory-startup",
            "--python-exit-code",
            "1",
        ]
        commands["pytest in Blender"] = [runner, "-m", "pytest", *for_pytest, *inside]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # two processes that each spin up threads slow one another
    failed = [name for name, command in commands.items() if subprocess.call(command, cwd=environment.ROOT)]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
