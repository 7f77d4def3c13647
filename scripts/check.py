"""Run ruff, mypy and pytest, in environments that are set up on first use. Arguments go to pytest."""

import subprocess
import sys

import environment

# The stubs have a package named bpy too, so they get an environment of their own.
LINTERS = ["ruff==0.17.8", "mypy==2.5.0", "numpy==2.3.5", "fake-bpy-module-4-5==20260730"]
TESTERS = ["pytest>=8,<10", "hypothesis>=6,<7"]


def main() -> int:
    tester = str(environment.with_bpy(*TESTERS))
    linter = str(environment.prepare("linters", tester, LINTERS))
    commands = [
        [linter, "-m", "ruff", "check"],
        [linter, "-m", "ruff", "format", "--check"],
        [linter, "-m", "mypy"],
        [tester, "-m", "pytest", *sys.argv[1:]],
    ]
    failed = [" ".join(command[2:]) for command in commands if subprocess.call(command, cwd=environment.ROOT)]
    if failed:
        print(f"Failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
