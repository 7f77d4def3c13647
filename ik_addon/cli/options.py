"""The commands and their options, as argparse reads them."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..core.constraints.loop import DIRECTIONS
from ..core.inspection import USUAL
from ..core.sizes import MAX_FRAMES
from ..jobs.calls import AHEAD, ENGINES, HANDS, Job
from .paths import OUTPUT_FORMATS

COMMANDS = ("bake", "check", "build")


def read(
    arguments: Sequence[str], kind: type[argparse.ArgumentParser] = argparse.ArgumentParser
) -> tuple[argparse.ArgumentParser, argparse.Namespace]:
    """The parser of the command that was given, and its values."""
    parser = kind(prog="ik-stack", description="IK constraints and foot planting, baked to keys.")
    parser.add_argument("--version", action="version", version=f"IK Stack {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    bake = commands.add_parser(
        "bake",
        help="solve clips and write them as keys",
        description="Solve the recipe, else the armature's own stack, else automatic foot planting, and bake it.",
        epilog="Exit status: 0 done, 1 some input failed, 2 wrong call; with --strict, 3 some clip needs a look.",
    )
    check = commands.add_parser(
        "check",
        help="measure clips, and change nothing",
        description="Measure how far the body slides, floats and sinks as it is keyed.",
        epilog="Exit status: 0 all within the limits, 1 some clip is past one or cannot be measured, 2 wrong call.",
    )
    build = commands.add_parser(
        "build",
        help="make a game's set of takes from a manifest",
        description="Bake each take that a manifest lists, unless it is unchanged, and write the set.",
        epilog="Exit status: 0 done, 1 some take failed, 2 wrong call; with --strict, 3 some take needs a look.",
    )
    build.add_argument("manifest", type=Path, metavar="MANIFEST", help="the set, as TOML")
    for each in (bake, check, build):
        _add_running(each)
    for each in (bake, build):
        each.add_argument("--strict", action="store_true", help="exit with 3 if some clip needs a look")
        each.add_argument("--force", action="store_true", help="also bake what is done, and replace edited outputs")
    _add_common(bake)
    _add_baking(bake)
    _add_game_clips(bake)
    _add_limits(bake)
    _add_common(check)
    _add_limits(check)
    given = parser.parse_args(_with_negative_frames(arguments))
    return commands.choices[given.command], given


def _add_common(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help=".blend, .bvh, .fbx, .glb, .gltf or .urdf; a folder or a pattern; or example:stairs",
    )
    add("--recipe", type=Path, metavar="FILE", help="the stack, as TOML")
    add("--touch", metavar="NAME", help="an object, collection or character in the input to sit on, lean on or hold")
    add("--ground", metavar="FILE_OR_NAME", help="a mesh file, or an object or collection in the input")
    add("--armature", metavar="NAME", help="which armature, if the input has several")
    clips = parser.add_mutually_exclusive_group()
    clips.add_argument("--action", metavar="NAME", help="which clip (default: the one that is playing)")
    clips.add_argument("--all-actions", action="store_true", help="every clip of the armature")
    add(
        "--up",
        type=str.lower,
        choices=("x", "y", "z", "-x", "-y", "-z"),
        help="the vertical axis of --markers or --source, else of the input; write --up=-y",
    )
    add("--frames", type=_frames, metavar="A:B", help="first and last frame (default: the whole clip)")
    add("--scale", type=_scale, default=1.0, metavar="X", help="scale the input, but not a ground file, by this")
    add(
        "--self-collision",
        action=argparse.BooleanOptionalAction,
        help="limbs stay out of the body (default: in a retarget)",
    )
    add("--soft-parts", metavar="BONES", help="bones whose skin limbs may pass through, as in 'skirt*,apron'")


def _add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--report", type=Path, metavar="FILE", help="also write the figures, as .json, .csv or .html")
    add("--jobs", type=_count, default=1, metavar="N", help="how many inputs to work on at once")
    add(
        "--timeout",
        type=_amount,
        default=3600.0,
        metavar="S",
        help="seconds that one of several inputs may take, or wait",
    )
    add("--run-scripts", action="store_true", help="trust a .blend: run its registered texts and Python drivers")
    add("--scheduler", metavar="ADDRESS", help="send the inputs to this Dask cluster, as in tcp://head:8786")


def _add_limits(parser: argparse.ArgumentParser) -> None:
    meanings = {
        "slide": "how far a contact may travel, on average",
        "worst-slide": "how far the worst one may",
        "float": "how high a support may be",
        "penetration": "how deep any part may be",
    }
    for (name, meaning), metres in zip(meanings.items(), USUAL, strict=True):
        parser.add_argument(f"--max-{name}", type=_amount, metavar="MM", help=f"{meaning} (default: {1000 * metres:g})")


def _add_baking(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, metavar="PATH", help="the file to write, or a folder for a file each")
    add("--format", type=_format, metavar="EXT", help="the format of outputs in a folder (default: as their inputs)")
    add(
        "--source",
        dest="motion",
        metavar="CLIPS",
        help="retarget a .bvh, .fbx or glTF clip onto the input; or a folder or a pattern of them",
    )
    add("--actor", metavar="NAME", help="which armature of --source, if it has several")
    add("--arm-spacing", type=_spacing, default=0.0, metavar="DEG", help="how much further out retargeted arms hang")
    add("--map", type=Path, metavar="FILE", help="pairs of bones for --source, as the panel's Save Map writes them")
    add(
        "--root-motion",
        type=str.lower,
        choices=("keep", "extract", "in-place"),
        default="keep",
        help="leave the travel where it is, put it on the root bone, or take it out (default: keep)",
    )
    add("--root-turning", action="store_true", help="do the same with the body's turning")
    add(
        "--root-axes",
        type=str.lower,
        choices=("both", "ahead", "sideways", "none"),
        default=Job.root_axes,
        help="which level travel counts (default: both)",
    )
    add(
        "--root-height",
        type=str.lower,
        choices=("climbs", "jumps", "none"),
        default=Job.root_height,
        help="which changes of height count as travel (default: climbs)",
    )
    add(
        "--root-start",
        type=str.lower,
        choices=("origin", "keep"),
        help="start each baked take at the origin, facing front, or where it is (default: origin with --engine)",
    )
    add("--engine", type=str.lower, choices=ENGINES, help="set axes, units and the root bone as this engine asks")
    add("--all-bones", action="store_true", help="in FBX and glTF, keep the controls of a rig such as Rigify's")
    add("--markers", type=Path, metavar="FILE", help="a .trc or .c3d file for the stack's full_body entries to fit")
    add(
        "--rate",
        type=_amount,
        default=0.0,
        metavar="HZ",
        help="rows each second in a table of angles (default: every frame)",
    )
    add("--unit", choices=("degrees", "radians", "microseconds"), help="of the angles in a .csv or .h")
    add("--smooth", action="store_true", help="first remove the shake of capture from video or inertial suits")
    add("--step", type=_count, default=1, metavar="N", help="frames from one key to the next")
    add(
        "--max-error", type=_amount, default=0.0, metavar="X", help="leave out keys while every joint stays within this"
    )
    add("--editable-keys", action="store_true", help="Bézier keys at the source's own times, and few others")
    add("--layer", action="store_true", help="in a .blend, the correction alone, as a Combine strip over the source")
    add("--walk-along", metavar="CURVE", help=f'first repeat the cycle along this curve object, or "{AHEAD}"')
    add("--travel", choices=("object", "root"), default="object", help="what carries that walk (default: the object)")
    add("--start-stop", action="store_true", help="begin and end that walk standing")
    add("--trust", choices=("path", "steps"), help="what is right where the two disagree (default: the path)")
    add("--no-sliding", action="store_true", help="nothing slides on purpose, so hold every contact that the legs can")
    add("--carry", metavar="NAME", help="an object in the input that is keyed to follow the two hands")
    add("--fit-steps", action="store_true", help="shorten and lengthen steps to suit stairs, gaps and obstacles")
    add("--contacts", action="store_true", help="in FBX and glTF, add a bone for each part that says when it rests")
    add(
        "--as-baked",
        action="store_true",
        help="write the bakes that a .blend has, with any edits, and solve only a live clip",
    )
    add("--overwrite", action="store_true", help="allow an output to replace an input")
    add(
        "--preview",
        nargs="?",
        const="png",
        metavar="FILE_OR_EXT",
        help="also render before and after: to a .png, .jpg or .mp4 file, or in such a format beside each output",
    )
    add("--preview-width", type=_width, metavar="PIXELS", help="default: 1500 for a picture, 800 for a video")


def _add_game_clips(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--loop", action="store_true", help="make a loop of the clip's best cycle, or of all of --frames")
    add("--find-loop", action="store_true", help="make a loop of the best cycle within --frames")
    add(
        "--direction",
        type=str.lower,
        choices=[name for name, _ in DIRECTIONS],
        help="which way that loop travels (default: the nearest)",
    )
    add("--source-frames", type=_frames, metavar="A:B", help="as --frames, in the numbers of the --source file")
    add("--events", action="store_true", help="also write footfalls, lift-offs and speeds, to OUTPUT.events.json")
    add("--no-old-takes", dest="old_takes", action="store_false", help="with --source, leave out the character's own")
    add("--mirror", action="store_true", help="swap left and right")
    add(
        "--hands",
        type=str.lower,
        choices=HANDS,
        help="hold the fingers in this pose (default: relaxed where a --source has no fingers)",
    )
    add("--fps", type=_rate, default=0.0, metavar="N", help="keys in a second (default: as the clip has)")
    pace = parser.add_mutually_exclusive_group().add_argument
    pace("--length", type=_amount, default=0.0, metavar="S", help="play faster or slower, to take so many seconds")
    pace("--speed", type=_amount, default=0.0, metavar="X", help="or to cover so many units a second, also on a curve")


def _with_negative_frames(arguments: Sequence[str]) -> list[str]:
    """argparse would take the value of `--frames -10:20` for an option."""
    words = list(arguments)
    if "--frames" in words[:-1]:
        at = words.index("--frames")
        words[at : at + 2] = [f"--frames={words[at + 1]}"]
    return words


def _format(text: str) -> str:
    if text.lower().lstrip(".") not in OUTPUT_FORMATS:
        raise argparse.ArgumentTypeError(f'cannot write "{text}". Choose from: {", ".join(OUTPUT_FORMATS)}.')
    return text.lower().lstrip(".")


def _number(text: str) -> float:
    try:
        return float(text) if math.isfinite(float(text)) else math.nan
    except ValueError:
        return math.nan


def _frames(text: str) -> tuple[float, float]:
    start, _, end = text.partition(":")
    if not _number(start) <= _number(end):
        raise argparse.ArgumentTypeError(f'"{text}" is no frame range. Give the first and last frame, as in 1:120.')
    if max(-_number(start), _number(end)) > MAX_FRAMES:
        raise argparse.ArgumentTypeError(f'"{text}" goes past frame {MAX_FRAMES:,}, which is the limit. Give fewer.')
    return _number(start), _number(end)


def _spacing(text: str) -> float:
    if not -45 <= _number(text) <= 90:
        raise argparse.ArgumentTypeError(f'"{text}" will not do. Give degrees from -45 to 90, as in 10.')
    return _number(text)


def _scale(text: str) -> float:
    if not 1e-6 <= _number(text) <= 1e6:
        raise argparse.ArgumentTypeError(f'"{text}" is no scale. Give a number above zero, as in 0.01.')
    return _number(text)


def _amount(text: str) -> float:
    if not _number(text) >= 0:
        raise argparse.ArgumentTypeError(f'"{text}" will not do. Give a number from zero up, as in 0.001 or 50.')
    return _number(text)


def _rate(text: str) -> float:
    if not 1 <= _number(text) <= 1000:
        raise argparse.ArgumentTypeError(f'"{text}" is no frame rate. Give a number from 1 to 1000, as in 30.')
    return _number(text)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is no count. Give a whole number from 1 up.')
    return int(text)


def _width(text: str) -> int:
    if not text.isdecimal() or not 100 <= int(text) <= 8000:
        raise argparse.ArgumentTypeError(f'"{text}" is no width. Give pixels, from 100 to 8000.')
    return int(text)
