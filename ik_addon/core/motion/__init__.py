"""The correction of a clip that minimises a list of terms over all its frames. It knows no foot or floor."""
