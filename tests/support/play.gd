# Plays the one take of each model that is named after "--", and writes what Godot shows to played.json.
extends SceneTree

const RATE = 30.0


func _initialize():
	await process_frame
	var found = {}
	for file in OS.get_cmdline_user_args():
		found[file] = {"plain": play(file, false), "carried": play(file, true)}
	FileAccess.open("res://played.json", FileAccess.WRITE).store_string(JSON.stringify(found, "", false, true))
	quit()


# A loop plays three times. With `carries`, root motion moves the model, as Godot's manual has it move a body.
func play(file: String, carries: bool) -> Dictionary:
	var model: Node3D = load("res://" + file).instantiate()
	root.add_child(model)
	var player: AnimationPlayer = model.find_child("AnimationPlayer")
	var skeleton: Skeleton3D = model.find_children("*", "Skeleton3D")[0]
	var take: String = player.get_animation_list()[0]
	for each in player.get_animation_list():
		if each.begins_with("capture"):
			take = each
	var animation = player.get_animation(take)
	var loops = animation.loop_mode != Animation.LOOP_NONE
	if carries:
		player.root_motion_track = NodePath("%s:root" % model.get_path_to(skeleton))
	player.callback_mode_process = AnimationMixer.ANIMATION_CALLBACK_MODE_PROCESS_MANUAL
	player.play(take)
	player.advance(0)
	var joints = {}
	var models = []
	for frame in roundi(animation.length * RATE) * (3 if loops else 1) + 1:
		if frame:
			player.advance(1 / RATE)
			model.quaternion *= player.get_root_motion_rotation()
			var turned = player.get_root_motion_rotation_accumulator().inverse() * model.quaternion
			model.position += turned * player.get_root_motion_position()
		var basis = model.basis
		models.append([numbers(model.position), numbers(basis.y), numbers(basis.z)])
		for bone in skeleton.get_bone_count():
			var place = skeleton.global_transform * skeleton.get_bone_global_pose(bone).origin
			joints.get_or_add(skeleton.get_bone_name(bone), []).append(numbers(place))
	var path = str(model.get_path_to(skeleton))
	model.free()
	return {"take": take, "length": animation.length, "loops": loops, "path": path, "joints": joints, "model": models}


# In Blender's axes.
func numbers(vector: Vector3) -> Array:
	return [vector.x, -vector.z, vector.y]
