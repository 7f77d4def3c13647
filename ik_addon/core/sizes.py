"""How much input is taken. Past these it is refused before the work starts."""

from .errors import IKError

MAX_BONES = 4096
MAX_FRAMES = 1_000_000
MAX_BONE_FRAMES = 50_000_000
STRAY = "delete any stray key far from the others"


def check_bones(count: int) -> None:
    if count > MAX_BONES:
        raise IKError(f"the rig has more than {MAX_BONES:,} bones, which is the limit. Export fewer of them.")


def check_frames(count: float, bones: int, clip: str = "the clip", way_out: str = STRAY) -> None:
    most = min(MAX_FRAMES, MAX_BONE_FRAMES // max(bones, 1))
    if count > most:
        raise IKError(
            f"{clip} has {count:,.0f} frames, and the limit for a rig of this size is {most:,}. "
            f"Bake it in parts, or {way_out}."
        )
