"""Array kernels that know nothing of bones, settings or Blender."""
