"""Bake clips from a checkout: `python scripts/bake.py --help`, or the same through Blender.

blender --background --python scripts/bake.py -- INPUT --out PATH
With `check` as its first argument, it measures them instead; with `build`, it makes the set in a manifest.
"""

import sys
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
sys.path[:0] = [str(SCRIPTS.parent), str(SCRIPTS)]

if __name__ == "__main__":
    if "bpy" not in sys.modules:
        import environment

        # On a cluster, only the workers need Blender.
        is_remote = any(each.startswith("--scheduler") for each in sys.argv)
        environment.enter_unless_importable(*(("numpy", "charset_normalizer") if is_remote else ("bpy",)))

    from ik_addon.cli import main
    from ik_addon.cli.options import COMMANDS
    from ik_addon.jobs.launch import own_arguments

    arguments = own_arguments()
    main(arguments if arguments and arguments[0] in COMMANDS else ["bake", *arguments])
