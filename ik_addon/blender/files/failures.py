"""Why an importer, an exporter or a save failed, out of what Blender raises for it."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core import IKError

NO_MEMORY = "the machine ran out of memory. Take fewer frames with --frames, run fewer --jobs, or close other programs."
NO_SPACE = "the disk is full. Free some space on it, and in the folder for temporary files."
FULL = tuple(os.strerror(getattr(errno, name)) for name in ("ENOSPC", "EDQUOT") if hasattr(errno, name))


def cause_of(error: object) -> str:
    """An operator's error is a traceback, and then the "Location:" from which it was called."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ").strip().rstrip(".") if lines else "no reason given"


def exhaustion(error: object) -> str:
    """What to say if it is the machine that failed, and not the file; else empty."""
    if isinstance(error, MemoryError) or re.search(r"MemoryError|[Uu]nable to allocate|[Oo]ut of memory", str(error)):
        return NO_MEMORY
    return NO_SPACE if any(text in str(error) for text in FULL) else ""


def unreadable(path: Path, error: object) -> IKError:
    if found := re.search(r"Extension (\w+) is not available", str(error)):
        return IKError(
            f"{path.name} needs the glTF extension {found[1]}, which this Blender does not read. "
            "Export it without that, such as with no mesh or texture compression."
        )
    if exhausted := exhaustion(error):
        return IKError(f"cannot read {path.name}: {exhausted}")
    return IKError(
        f"Blender cannot read {path.name} ({cause_of(error)}). It may be damaged or cut short; export it again."
    )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the cause of a failure inside, with the way out that fits it."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if exhausted := exhaustion(error):
            raise IKError(f"cannot write {path}: {exhausted}") from None
        is_of_place = isinstance(error, OSError) or re.search(r"\[Errno |[Cc]annot open|write", cause_of(error))
        way_out = "Check the folder and its permissions." if is_of_place else "Mend that, or write another format."
        raise IKError(f"cannot write {path} ({cause_of(error)}). {way_out}") from None
