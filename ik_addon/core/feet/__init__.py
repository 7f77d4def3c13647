"""Foot planting, stage by stage. `plant` puts the stages in order."""
