"""When the machine, the console or an exporter fails, the message has the cause."""

import io
import json
import os
import subprocess
import sys

import bpy
import pytest
from support import files, scenes
from support.command import LAUNCHER, bake

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and devices")


@pytest.fixture
def walk(tmp_path):
    scenes.walking(0.5)
    return files.exported(tmp_path / "walk.blend")


class Console(io.StringIO):
    """Like a Windows console's stream, it fails once its descriptor leads elsewhere."""

    encoding = "utf-8"

    def __init__(self, descriptor):
        super().__init__()
        self.descriptor, self.own = descriptor, os.fstat(descriptor)

    def write(self, text):
        if not os.path.samestat(os.fstat(self.descriptor), self.own):
            raise OSError(6, "The handle is invalid")
        return super().write(text)


def test_one_input_bakes_from_a_windows_console(walk, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(sys, "stdout", Console(1))
    monkeypatch.setattr(sys, "stderr", Console(2))
    assert bake(walk, "--out", tmp_path / "out.fbx") == 0
    assert "out.fbx" in sys.stdout.getvalue()


def failing(tmp_path, statement):
    """A file whose script has the FBX exporter run a statement as it opens its output."""
    text = bpy.data.texts.new("failing.py")
    text.write(f"""
import sys
def hook(event, arguments):
    if event == "open" and str(arguments[0]).endswith("out.fbx") and "w" in (arguments[1] or ""):
        {statement}
sys.addaudithook(hook)
""")
    text.use_module = True
    call = [files.exported(tmp_path / "walk.blend"), "--run-scripts", "--out", tmp_path / "out.fbx"]
    return subprocess.run([*LAUNCHER, *map(str, call)], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("raise ValueError('a bone has no name')", "(ValueError: a bone has no name)"),
        pytest.param("open('/dev/full', 'wb', 0).write(b'x')", "the disk is full", marks=posix),
        ("bytearray(2**60)", "ran out of memory"),
    ],
    ids=["a fault", "a full disk", "no memory"],
)
def test_an_exporter_that_fails_gives_its_cause(walk, tmp_path, statement, message):
    done = failing(tmp_path, statement)
    assert (done.returncode, message in done.stderr, "Location" in done.stderr) == (1, True, False), done.stderr
    assert not (tmp_path / "out.fbx").exists()


def test_running_out_of_memory_in_an_importer_is_no_damage(walk, tmp_path, capfd):
    source, is_on = files.exported(tmp_path / "big.fbx"), [True]

    def exhaust(event, arguments):
        if (
            is_on
            and event == "open"
            and arguments[0] == str(source)
            and "io_scene_fbx" in sys._getframe(1).f_code.co_filename
        ):
            bytearray(2**60)

    sys.addaudithook(exhaust)
    try:
        assert bake(source, "--out", tmp_path / "out.blend") == 1
    finally:
        is_on.clear()
    assert "out of memory" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("frames", "status", "message"),
    [("1:99999999", 2, "past frame 1,000,000"), ("-900000:900000", 1, "the frame range -900,000 to 900,000 has")],
)
def test_a_frame_range_that_is_far_too_large_is_named(walk, tmp_path, capfd, frames, status, message):
    assert bake(walk, "--frames", frames, "--out", tmp_path / "out.blend") == status
    assert message in capfd.readouterr().err


@pytest.mark.parametrize("extension", ["EXT_meshopt_compression", "KHR_texture_basisu"])
def test_a_compression_that_blender_does_not_read_is_no_damage(walk, tmp_path, capfd, extension):
    source = files.exported(tmp_path / "in.gltf", export_format="GLTF_SEPARATE")
    needs = dict.fromkeys(("extensionsUsed", "extensionsRequired"), (extension,))
    source.write_text(json.dumps(json.loads(source.read_text()) | needs))
    if bake(source, "--out", tmp_path / "out.blend") == 0:
        pytest.skip(f"this Blender reads {extension}")
    said = capfd.readouterr().err
    assert (f"needs the glTF extension {extension}" in said, "damaged" in said) == (True, False)
