"""What bones' names suggest. Structure decides where they say nothing."""

from ..text import words

SIDES = {"left": {"l", "left", "左"}, "right": {"r", "right", "右"}}
# MMD's standard names are Japanese.
HAND = {"hand", "wrist", "手首"}
HEAD = {"head", "頭"}
NECK = {"neck", "首"}
FOREARM = {"fore", "forearm", "lowerarm", "elbow", "ひじ"}
TWIST = {"twist", "roll", "捩"}
NUB = {"end", "nub", "top", "tip", "site", "先"}
CONTROL = {"ik", "fk", "control", "ctrl", "target", "pole", "mch", "vis", "tweak", "ＩＫ"}  # noqa: RUF001
FINGERS = (
    {"thumb", "親指"},
    {"index", "人指"},
    {"middle", "mid", "中指"},
    {"ring", "薬指"},
    {"pinky", "little", "小指"},
)
WING = {"wing"}
CLOTH = {"hair", "skirt", "cape", "cloak", "coat", "dress", "robe", "cloth", "weapon", "sword", "prop"}
PALM = {"metacarpal", "carpal", "palm"}


def says(name: str, meanings: set[str]) -> bool:
    """Scripts without spaces or capitals have no words to split, so there any part of the name counts."""
    return bool(words(name) & meanings) or any(each in name for each in meanings if not each.isascii())


def side_of(name: str) -> str:
    return next((side for side, marks in SIDES.items() if says(name, marks)), "")
