import subprocess
import sys
import zipfile

from support import ROOT


def test_the_zip_is_a_package_that_imports_under_any_name(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "build.py", "--out", tmp_path], check=True)
    (built,) = tmp_path.glob("ik_stack-*.zip")
    zipfile.ZipFile(built).extractall(tmp_path / "renamed")
    assert (tmp_path / "renamed" / "blender_manifest.toml").exists()
    code = "import renamed.core as core; print(core.TwoBone.type_name)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "two_bone"
