"""The live preview: the solved clip, kept current on a helper that the rig copies."""
