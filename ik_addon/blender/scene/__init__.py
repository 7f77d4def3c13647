"""Reading rigs, clips, skins and ground as Blender plays them, and writing curves."""
