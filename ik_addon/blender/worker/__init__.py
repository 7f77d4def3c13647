"""A second process that solves for the window, so that Blender never waits and needs no thread."""
