"""Files and scripts made for releases 1.0 and 1.1 go on working, and those of a newer format are left alone."""

import dataclasses
import tomllib

import bpy
import numpy as np
import pytest
from compatibility import added, poses, public
from support import feet, scenes
from support.command import bake, opened

import ik_addon
from ik_addon import api
from ik_addon.examples import walker

ops = bpy.ops.ik_stack


def frozen(name="Everything", path=poses.BLEND):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scenes.activate(bpy.data.objects[name])
    return bpy.data.objects[name]


def values(thing, path=""):
    """Every setting of a stack by its path, with keys sampled on the frames."""
    if isinstance(thing, api.Keys):
        return values(tuple(np.interp(range(1, 41), thing.frames, thing.values)), path)
    if dataclasses.is_dataclass(thing):
        parts = {f"{type(thing).__name__}.{name}": part for name, part in vars(thing).items()}
    elif isinstance(thing, tuple):
        parts = dict(enumerate(thing))
    else:
        return {path: thing}
    return {key: value for name, part in parts.items() for key, value in values(part, f"{path}/{name}").items()}


def test_the_file_holds_what_the_recipe_says():
    stored = api.read_stack(frozen())
    assert len({entry.constraint.type_name for entry in stored.entries}) == 17
    assert values(stored) == pytest.approx(values(api.load_recipe(poses.RECIPE)), abs=1e-6)


def test_the_file_gives_its_poses_live_and_baked():
    rig = frozen()
    rig.ik_stack.live = False  # drops the preview that was saved
    assert len(poses.astray(rig)) > 60
    rig.ik_stack.live = True
    assert poses.astray(rig) == {}
    ops.bake()
    assert poses.astray(rig) == {}


def test_only_the_walker_is_posed_otherwise_than_by_release_1_0():
    api.refresh(rig := frozen())
    assert set(poses.astray(rig, [poses.POSES])) <= set(walker.skeleton().names)


def test_the_settings_that_release_1_1_added_are_kept_and_solved():
    rig = frozen("Added", added.BLEND)
    assert values(api.read_stack(rig)) == pytest.approx(values(api.load_recipe(added.RECIPE)), abs=1e-6)
    assert scenes.each_frame(lambda: rig.ik_stack.walk_speed, [1, 40]) == pytest.approx([1.25, 0.5])
    ops.bake()
    feet.assert_planted(scenes.soles(rig), lambda x, y: np.tan(-0.15) * y)


def test_the_recipe_gives_its_poses_from_the_command_line(tmp_path):
    frozen()
    ops.remove_stack()
    bpy.ops.wm.save_as_mainfile(filepath=str(bare := tmp_path / "bare.blend"))
    assert bake(bare, "--armature=Everything", "--recipe", poses.RECIPE, "--out", tmp_path / "out.blend") == 0
    assert poses.astray(frozen(path=tmp_path / "out.blend")) == {}


def test_the_files_bake_leads_back_to_its_source_contacts_and_pin():
    rig = frozen("Baked")
    for step, playing in ((ops.restore_source, "Baked Walk"), (ops.bake, "Baked Walk IK")):
        step()
        assert rig.animation_data.action.name.startswith(playing)
        assert isinstance(api.read_stack(rig).entries[0].constraint.legs[0].contact, api.Keys)
        assert np.ptp(scenes.posed(rig, range(12, 19))["Hand.L"], axis=0).max() < 1e-4
        feet.assert_planted(scenes.soles(rig), lambda x, y: np.tan(-0.15) * y)


def test_no_public_name_is_lost_or_changed():
    assert public.broken(public.promised(), public.present()) == []


@pytest.mark.parametrize(
    ("now", "passes"),
    [
        ({"f": ["a", "b=1", "d=0", "*c=2"], "g": "name"}, True),
        ({"f": ["a", "b=1", "c=2"]}, True),
        ({"f": ["a", "b=1", "*c=2"], "f --new": "required"}, False),
        ({"f": ["a", "d=0", "b=1", "*c=2"]}, False),
        ({"f": ["a", "b=1", "*c=2", "*d"]}, False),
        ({"f": ["a", "b=2", "*c=2"]}, False),
        ({"f": ["a", "b=1"]}, False),
        ({}, False),
    ],
)
def test_only_additions_pass(now, passes):
    assert (public.broken({"f": ["a", "b=1", "*c=2"]}, now) == []) == passes


@pytest.fixture
def newer(tmp_path):
    """A file as a later release might save it: a higher version, a setting that we lack, and a bone renamed since."""
    rig = frozen()
    ik_addon.unregister()
    rig.data.bones["Rope1"].name = "Cord1"
    ik_addon.register()
    rig.ik_stack["version"], rig.ik_stack.entries[2].foot_plant["grip"] = 2, 0.5
    before = contents(rig)
    ik_addon.unregister()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "newer.blend"))
    ik_addon.register()
    return tmp_path / "newer.blend", before


def contents(rig):
    """All that the add-on keeps in a file, read past its properties."""

    def plain(value):
        if hasattr(value, "to_list") or isinstance(value, list):
            return [plain(each) for each in value]
        if isinstance(value, bpy.types.ID):
            return value.name
        return {key: plain(part) for key, part in value.items()} if hasattr(value, "to_dict") else value

    stack = {key: plain(value) for key, value in rig.ik_stack.items()}
    constraints = [(bone.name, each.name, each.enabled) for bone in rig.pose.bones for each in bone.constraints]
    keys = {action.name: scenes.keys_of(action) for action in bpy.data.actions}
    return stack, constraints, keys, bpy.data.objects.keys(), rig.animation_data.action.name


def test_a_newer_file_says_so_plays_on_and_is_not_altered(newer, tmp_path, capfd):
    path, before = newer
    rig = frozen(path=path)
    assert 'the stack on "Everything" was saved by a newer IK Stack' in capfd.readouterr().out
    shown = scenes.joints(rig, poses.FRAMES)
    api.refresh(rig)
    for name in set(dir(ops)) - {"add_example", "add_robot", "import_urdf", "go_to_frame"}:
        with pytest.raises(RuntimeError, match=r"newer IK Stack, in format 2.*Update"):
            getattr(ops, name)()
    stack = api.Stack.of(api.Twist("Hand.L"))
    for call, *arguments in ((api.bake,), (api.bake, stack), (api.write_stack, stack), (api.read_stack,)):
        with pytest.raises(api.IKError, match="newer IK Stack"):
            call(rig, *arguments)
    scenes.activate(bpy.data.objects["Baked"])  # the file's other rigs are still ours to work on
    ops.bake()
    bpy.context.scene.frame_set(1)  # keyed settings hold the value of the present frame
    scenes.reopened(tmp_path / "again.blend")
    rig = bpy.data.objects["Everything"]
    after = contents(rig)
    del after[2]["Baked Walk IK.001"]  # the bake by 1.0.0 stays beside it
    assert after[0]["entries"][2]["foot_plant"]["grip"] == 0.5
    assert after == before
    assert np.array_equal(scenes.joints(rig, poses.FRAMES), shown)


@pytest.mark.parametrize("more", [[], ["--recipe", poses.RECIPE], ["--all-actions"], ["--as-baked"]])
def test_the_command_line_refuses_a_newer_file(newer, capfd, more):
    path, saved = newer[0], newer[0].read_bytes()
    assert bake(path, "--armature=Everything", "--out", path, "--overwrite", *more) == 1
    assert "newer IK Stack" in capfd.readouterr().err
    assert path.read_bytes() == saved


def test_a_newer_recipe_is_refused_and_leaves_the_stack(tmp_path, capfd):
    (path := tmp_path / "newer.toml").write_text('version = 2\n[[layer]]\ntype = "hover"')
    api.refresh(rig := frozen("Baked"))
    before = contents(rig)
    with pytest.raises(RuntimeError, match=r"has format 2.*Update IK Stack"):
        ops.load_recipe(filepath=str(path))
    assert contents(rig) == before
    assert bake("example:stairs", "--recipe", path, "--out", tmp_path / "out.blend") == 1
    assert "Update IK Stack" in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


def test_a_saved_recipe_says_its_format(tmp_path):
    api.save_recipe(api.read_stack(frozen()), tmp_path / "r.toml")
    assert tomllib.loads((tmp_path / "r.toml").read_text())["version"] == 1
    assert values(api.load_recipe(tmp_path / "r.toml")) == pytest.approx(
        values(api.load_recipe(poses.RECIPE)), abs=1e-5
    )


def test_scripts_are_told_to_enable_the_add_on():
    rig = opened(poses.BLEND)
    ik_addon.unregister()
    for call, *arguments in ((api.bake,), (api.write_stack, api.Stack()), (api.read_stack,)):
        with pytest.raises(api.IKError, match=r"ik_addon\.register"):
            call(rig, *arguments)
