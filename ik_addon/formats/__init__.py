"""Text formats, read without Blender."""
