"""Unreal Engine 5: select the imported animations, and run this with Tools > Execute Python Script.

It reads FILE.events.json beside the file that each came from. Events become sync markers such as left_footfall, on a
track of their own, and the take's speed becomes the metadata tag Speed, in centimetres a second.
"""

import json
from pathlib import Path

import unreal

TRACK = "IK Stack"
library = unreal.AnimationLibrary

for clip in unreal.EditorUtilityLibrary.get_selected_assets():
    if not isinstance(clip, unreal.AnimSequence):
        continue
    source = clip.get_editor_property("asset_import_data").get_first_filename()
    takes = json.loads(Path(f"{source}.events.json").read_bytes())["takes"]
    # The importer puts the file's name in front of the take's.
    fitting = [take for take in takes if len(takes) == 1 or clip.get_name().endswith(take["name"].replace(" ", "_"))]
    if not fitting:
        continue
    take = max(fitting, key=lambda each: len(each["name"]))
    if library.is_valid_anim_notify_track_name(clip, TRACK):
        library.remove_animation_sync_markers_by_track(clip, TRACK)
    else:
        library.add_animation_notify_track(clip, TRACK)
    for event in take["events"]:
        time = min(event["time"], clip.get_play_length())
        library.add_animation_sync_marker(clip, f"{event['side']}_{event['type']}", time, TRACK)
    unreal.EditorAssetLibrary.set_metadata_tag(clip, "Speed", f"{100 * take['speed']:g}")
    unreal.EditorAssetLibrary.save_loaded_asset(clip)
