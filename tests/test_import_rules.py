"""Which layer may import what."""

import ast
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

import ik_addon

PACKAGE = ROOT / "ik_addon"


def imports(folder):
    """Each import as the file, and the module's full name."""
    for path in (PACKAGE / folder).rglob("*.py"):
        package = path.relative_to(ROOT).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, False) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = package[: len(package) - node.level + 1] if node.level else ()
                for alias in node.names:
                    yield path, ".".join(filter(None, [*base, node.module, alias.name])), node.level > 0


@pytest.mark.parametrize(("folder", "own"), [("core", ["core"]), ("formats", ["core", "formats"])])
def test_layer_needs_only_numpy_and_its_libraries_for_files(folder, own):
    allowed = tuple(
        f"{name}."
        for name in (
            "numpy",
            *(["c3d"] if folder == "formats" else ["charset_normalizer", "tomlkit"]),
            *sys.stdlib_module_names,
            *(f"ik_addon.{each}" for each in own),
        )
    )
    assert [(path.name, name) for path, name, _ in imports(folder) if not f"{name}.".startswith(allowed)] == []


def test_imports_are_relative_so_that_the_extension_works_under_any_name():
    assert [path.name for path, name, relative in imports("") if name.startswith("ik_addon") and not relative] == []


def test_only_compat_knows_blender_versions():
    knowing = [path.name for path in PACKAGE.rglob("*.py") if "bpy.app.version" in path.read_text(encoding="utf-8")]
    assert knowing == ["compat.py"]


def test_core_and_command_line_load_with_numpy_alone():
    code = "import sys, ik_addon.core, ik_addon.cli; print(*{'bpy', 'charset_normalizer', 'tomlkit'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == ""


def test_manifest_has_the_version_of_the_package():
    assert tomllib.loads((ROOT / "blender_manifest.toml").read_text("utf-8"))["version"] == ik_addon.__version__
