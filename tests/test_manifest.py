"""Reading a set's manifest: what it asks for, and how its slips are named."""

import re
from pathlib import Path

import pytest
from support import ROOT

from ik_addon.cli.arguments import parse

TOP = 'character = "hero.glb"\nout = "set.glb"\nroot_motion = "extract"\n'
WALK = '[[take]]\nsource = "clips/walk.bvh"\nloop = true\n'


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "game" / "clips").mkdir(parents=True)
    for name in ("hero.glb", "clips/walk.bvh"):
        (tmp_path / "game" / name).write_text("x")

    def call(text, encoding="utf-8"):
        (tmp_path / "game" / "set.toml").write_bytes(text.encode(encoding))
        return parse(["build", "game/set.toml"])

    return call


def test_takes_have_the_keys_above_them_unless_they_say_otherwise(read):
    own = '[[take]]\nname = "Left"\naction = "Right"\nmirror = true\nframes = [-2, 9]\nroot_motion = "keep"\n'
    walk, left = read(f'{TOP}old_takes = false\n{WALK}frames = "5:40"\n{own}').jobs
    assert (walk.name, walk.motion, walk.loop, walk.root_motion) == (
        "walk",
        Path("game/clips/walk.bvh"),
        True,
        "extract",
    )
    assert (walk.source_frames, walk.frames, walk.old_takes) == ((5, 40), None, False)
    assert (left.name, left.action, left.mirror, left.frames, left.root_motion) == (
        "Left",
        "Right",
        True,
        (-2, 9),
        "keep",
    )
    assert walk.merged_into == left.merged_into == Path("game/set.glb")


def test_a_folder_gets_a_file_for_each_take(read):
    (job,) = read(TOP.replace('"set.glb"', '"takes"\nformat = "fbx"') + WALK + 'name = "Walk Slow"').jobs
    assert (job.out, job.merged_into) == (Path("game/takes/Walk Slow.fbx"), None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_may_be_saved_and_typed_as_on_windows(read, encoding):
    typed = TOP.replace("root_motion", "Root-Motion") + WALK.replace("[[take]]", "[[ Takes ]] # mine")
    typed = typed.replace('"clips/walk.bvh"', r"'clips\walk.bvh'").replace("\n", "\r\n")
    assert read(typed, encoding).jobs == read(TOP + WALK).jobs


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("miror = true", 'unknown key "miror". Did you mean "mirror"?'),
        ("mirror = yes", "not valid TOML"),
        ('hands = "fist', "not valid TOML"),
        ('mirror = "no"', "mirror: expected true or false"),
        ("fps = true", "fps: expected a number"),
        ('loop = "best"', 'loop: expected true, false or "find"'),
        ("frames = [40, 5]", 'frames: "40:5" is no frame range'),
        ('hands = "claw"', "hands: invalid choice: 'claw'"),
        ('direction = "left"', "direction is for a loop. Add loop."),
        ('recipe = "gone.toml"', "recipe: there is no file"),
        ('engine = "unity"', '"engine" is for the whole set'),
        ('name = "WALK"', "the take on line 4 has that name too"),
        ('name = ""', "a name has 1 to 63 bytes"),
    ],
)
def test_a_wrong_line_is_named_and_fails_its_take_alone(read, line, said):
    name = 'name = "other"\n' * (not line.startswith("name"))
    call = read(f'{TOP}{WALK}[[take]]\nsource = "clips/walk.bvh"\n{line}\n{name}{WALK}name = "last"')
    assert [job.name for job in call.jobs] == ["walk", "last"]
    (refused,) = call.refused
    assert re.match(r"game.set.toml, line 9\b", refused["input"])
    assert said in refused["error"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TOP, "line 1: the manifest has no take"),
        (TOP.replace("hero", "nobody") + WALK, "line 1: character: there is no file"),
        (TOP + 'engine = "quake"\n' + WALK, "line 4: engine: invalid choice"),
        (TOP + "version = 2\n" + WALK, "line 4: the manifest has version 2"),
        (TOP.replace("set.glb", "hero.glb") + WALK, "hero.glb is an input"),
    ],
)
def test_a_slip_in_what_all_takes_share_stops_the_call(read, text, said, capsys):
    with pytest.raises(SystemExit):
        read(text)
    assert said in capsys.readouterr().err


def test_the_manuals_manifest_has_six_takes_and_no_slip(read, tmp_path):
    text = re.search(r"```toml\n(character.*?)```", (ROOT / "docs" / "game-set.md").read_text("utf-8"), re.DOTALL)[1]
    for name in re.findall(r'"(data/.*)"', text):
        (tmp_path / "game" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "game" / name).write_text("x")
    call = read(text)
    assert (len(call.jobs), call.refused) == (6, [])
