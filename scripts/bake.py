"""Bake clips from a checkout: `python scripts/bake.py --help`, or the same through Blender.

blender --background --python scripts/bake.py -- INPUT --out PATH
"""

import sys
from pathlib import Path

SCRIPT = Path(__file__).resolve()
sys.path.insert(0, str(SCRIPT.parent.parent))

if __name__ == "__main__":
    blender = getattr(getattr(sys.modules.get("bpy"), "app", None), "binary_path", "")
    arguments, launcher = sys.argv[1:], [sys.executable, str(SCRIPT)]
    if blender:
        arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
        launcher = [blender, "--background", "--factory-startup", "--python", str(SCRIPT), "--"]
    else:
        sys.path.insert(0, str(SCRIPT.parent))
        import environment

        environment.enter_unless_importable("bpy")

    from ik_addon.cli import main

    main(arguments if arguments[:1] == ["bake"] else ["bake", *arguments], launcher)
