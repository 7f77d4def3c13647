"""What the operators do to a scene, as plain functions."""
