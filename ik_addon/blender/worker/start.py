"""The script that the solver process runs: `... start.py -- PACKAGE FOLDER`.

Pickles name their classes by the package's name in the window. An extension has that from its repository.
"""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    import bpy

    package, folder = sys.argv[-2:]
    if package.startswith("bl_ext."):
        repositories, name = bpy.context.preferences.extensions.repos, package.split(".")[1]
        for each in list(repositories):
            repositories.remove(each)
        repositories.new(name=name, module=name, custom_directory=str(Path(__file__).parents[3]))
    import_module(f"{package}.blender.worker.serving").serve(Path(folder))
