"""Slide, float, penetration and harm, read from the skin of a pose. Nothing here is shared with planting."""
