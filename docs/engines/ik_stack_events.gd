# Godot 4: choose this as the scene's Import Script. It reads FILE.events.json beside the file.
#
# Loops are set to loop, and each take gets the metadata "speed" and "direction". Events become calls of
# footfall(side, bone) and liftoff(side, bone) on the scene's root, so give that node a script with both.
@tool
extends EditorScenePostImport


func _post_import(scene: Node) -> Object:
	var document = JSON.parse_string(FileAccess.get_file_as_string(get_source_file() + ".events.json"))
	for player: AnimationPlayer in scene.find_children("*", "AnimationPlayer"):
		for take in document.takes:
			var animation := _find(player, take.name)
			if animation:
				_add_events(animation, take)
	return scene


# The importer changes some characters of a name, and takes "loop" or "cycle" off its ends.
func _find(player: AnimationPlayer, take: String) -> Animation:
	var plain := RegEx.create_from_string("(?i)^(loop|cycle)[-_]|[-_](loop|cycle)$").sub(take, "")
	for name in [take, take.validate_node_name(), plain.validate_node_name()]:
		if player.has_animation(name):
			return player.get_animation(name)
	return null


func _add_events(animation: Animation, take: Dictionary) -> void:
	if take.loop:
		animation.loop_mode = Animation.LOOP_LINEAR
	animation.set_meta("speed", take.speed)
	animation.set_meta("direction", take.direction)
	var tracks := {}  # one for each foot, since a track has only one key at a time
	for event in take.events:
		if event.bone not in tracks:
			tracks[event.bone] = animation.add_track(Animation.TYPE_METHOD)
			animation.track_set_path(tracks[event.bone], ".")
		animation.track_insert_key(tracks[event.bone], event.time, {"method": event.type, "args": [event.side, event.bone]})
