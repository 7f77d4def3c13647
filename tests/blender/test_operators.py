import bpy
import numpy as np
import pytest
from support import feet, scenes
from support.kinematics import distance

import ik_addon
from ik_addon import api
from ik_addon.interface.drawing import kinds

ops = bpy.ops.ik_stack


def test_plant_feet_is_one_button_and_can_be_taken_back():
    rig = scenes.walking()
    before = scenes.joints(rig)
    scenes.box("Decoy", 0.3)
    rig.ik_stack.ground.object = scenes.terrain(feet.hills)
    assert ops.plant_feet() == {"FINISHED"}
    ops.bake()
    feet.assert_planted(scenes.soles(rig), feet.hills)
    ops.restore_source()
    feet.assert_planted(scenes.soles(rig), feet.hills)
    ops.remove_stack()
    assert np.allclose(scenes.joints(rig), before, atol=1e-6)


def test_the_bake_plays_without_the_add_on(tmp_path):
    scenes.walking()
    scenes.terrain(feet.hills)
    ops.plant_feet()
    ops.bake()
    ik_addon.unregister()
    scenes.reopened(tmp_path / "baked.blend")
    feet.assert_planted(scenes.soles(bpy.data.objects["Walker"]), feet.hills)


def test_a_recipe_loads_survives_saving_and_bakes(tmp_path):
    scenes.walking(1.0, speed=0.0)
    scenes.link("Lure", location=(0.3, -0.3, 1.3))
    recipe = tmp_path / "reach.toml"
    recipe.write_text(
        '[[constraint]]\ntype = "two_bone"\ntip = "Hand.L"\ntarget = "Lure"\ninfluence = [[5, 0], [9, 1]]'
    )
    ops.load_recipe(filepath=str(recipe))
    scenes.reopened(tmp_path / "stack.blend")
    ops.bake()
    missed = distance(scenes.posed(bpy.data.objects["Walker"])["Hand.L"][:, :3, 3], (0.3, -0.3, 1.3))
    assert missed[:5].min() > 0.3
    assert missed[8:].max() < 1e-4


def test_a_recipe_that_names_an_unknown_bone_leaves_the_stack_alone(tmp_path):
    rig = scenes.walking(0.2)
    ops.add(type="foot_plant")
    (tmp_path / "r.toml").write_text('[[constraint]]\ntype = "two_bone"\ntip = "Hand.l"\ntarget = [0, 0, 0]')
    with pytest.raises(RuntimeError, match=r'Did you mean "Hand\.L"'):
        ops.load_recipe(filepath=str(tmp_path / "r.toml"))
    assert [entry.type for entry in rig.ik_stack.entries] == ["foot_plant"]


def test_every_value_is_saved_so_that_a_later_default_changes_nothing():
    rig = scenes.walking(0.2)
    ops.add(type="foot_plant")
    entry = rig.ik_stack.entries[0]
    assert entry.is_property_set("influence")
    assert all(map(entry.foot_plant.is_property_set, ("align", "slope_limit", "in_place", "max_drop")))


def test_keys_follow_their_entry_when_one_before_it_is_removed():
    rig = scenes.walking(0.5)
    for keys in ({1: 0.9, 11: 0.9}, {1: 0.0, 11: 1.0}):
        ops.add(type="foot_plant")
        scenes.key(rig.ik_stack.entries[-1], "influence", keys)
    ops.remove(index=0)
    assert scenes.each_frame(lambda: rig.ik_stack.entries[0].influence, [1, 6]).tolist() == [0.0, 0.5]


def test_found_legs_take_keyed_contacts():
    rig = scenes.walking(2.0)
    scenes.box("Floor")
    ops.add(type="foot_plant")
    ops.find_legs(index=0)
    legs = rig.ik_stack.entries[0].foot_plant.legs
    assert [(leg.hip, leg.foot, leg.toe) for leg in legs] == [(f"Thigh.{s}", f"Foot.{s}", f"Toe.{s}") for s in "LR"]
    scenes.key(legs[0], "contact", {25: 1.0, 26: 0.0})
    ops.bake()
    assert np.abs(scenes.soles(rig)["L"][:25, :, 2].min(1)).max() < 0.003


def test_a_rig_without_animation_is_told_so():
    scenes.walking(0.2).animation_data_clear()
    with pytest.raises(RuntimeError, match="has no animation"):
        ops.plant_feet()


def test_a_plain_point_is_stored_as_a_target():
    rig = scenes.walking(0.2)
    api.write_stack(rig, api.Stack.of(api.TwoBone("Hand.L", (0.3, -0.3, 1.3))))
    assert scenes.now(rig, "Hand.L") == pytest.approx((0.3, -0.3, 1.3), abs=1e-4)


def types(rig):
    return [entry.type for entry in rig.ik_stack.entries]


@pytest.mark.parametrize("plant", [ops.plant_feet, lambda: ops.add(type="foot_plant")], ids=["button", "menu"])
def test_planting_after_a_retarget_puts_the_soles_on_the_ground(plant):
    capture, rig = scenes.walking(1.5), scenes.walking(1.5)
    rig.animation_data_clear()
    rig.ik_stack.ground.object = scenes.terrain(feet.slope)
    capture.select_set(True)
    ops.add(type="retarget")
    plant()
    ops.bake()
    planting = rig.ik_stack.entries[1].foot_plant
    assert (types(rig), planting.parts, planting.ground.object.name) == (["retarget", "foot_plant"], "body", "Ground")
    feet.assert_planted(scenes.soles(rig), feet.slope)


@pytest.mark.parametrize("order", [1, -1])
def test_entries_land_in_one_order_whichever_is_added_first(order):
    rig, wanted = scenes.walking(0.3), ["retarget", "smooth", "mirror", "foot_plant", "retime", "root_motion"]
    rig.ik_stack.live = False
    for name in wanted[::order]:
        ops.add(type=name)
    assert types(rig) == wanted


def test_the_menu_has_every_built_in_type_in_a_group():
    groups = kinds.grouped()
    assert "Other" not in groups
    assert sorted(each.type_name for group in groups.values() for each in group) == sorted(
        each.type_name for each in api.TYPES
    )


def test_contact_channels_are_named_after_their_bones():
    """Blender's editors label a channel with the name of the group that holds its property."""
    rig = scenes.walking(1.5)
    ops.plant_feet()
    ops.key_contacts(index=0)
    rig.data.bones["Foot.L"].name = "Left Foot"
    api.refresh(rig)
    paths = [path for path, _ in scenes.keys_of(rig.animation_data.action) if path.endswith(".contact")]
    assert sorted(rig.path_resolve(path.rpartition(".")[0]).name for path in paths) == ["Foot.R", "Left Foot"]
