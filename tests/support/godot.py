"""Finding Godot 4: the one in the variable GODOT, or on the PATH."""

import os
import shutil

import pytest

GODOT = shutil.which(os.environ.get("GODOT", "godot"))
needs_godot = pytest.mark.skipif(not GODOT, reason="needs Godot 4: godot on the PATH, or in the variable GODOT")
