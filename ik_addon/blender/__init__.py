"""Everything that works on Blender's data."""
