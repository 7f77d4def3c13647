"""Getting somewhere: cycles sent along a path, and steps for a body that has none."""
