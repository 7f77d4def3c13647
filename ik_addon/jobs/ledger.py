"""What an output folder remembers of earlier runs, so that a clip which is done and unchanged is skipped."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

from .. import __version__
from .calls import Job, Result

NAME = ".ik_stack_done"


class Ledger:
    """A line of JSON for each finished job, appended at once, so that a kill loses none."""

    def __init__(self, folder: Path) -> None:
        self._path, self._done = folder / NAME, dict[str, Result]()
        with contextlib.suppress(OSError):
            for line in self._path.read_text(encoding="utf-8", errors="replace").splitlines():
                with contextlib.suppress(ValueError, TypeError):  # a line that a kill cut short
                    key, result = json.loads(line)
                    self._done[key] = result

    def earlier(self, job: Job) -> Result | None:
        result = self._done.get(_key(job))
        clips = result["clips"] if result else []
        has_plots = not job.plots or all("feet" in clip for clip in clips)
        has_previews = all(Path(clip["preview"]).is_file() for clip in clips if "preview" in clip)
        return result if has_plots and has_previews else None

    def note(self, job: Job, result: Result) -> None:
        with contextlib.suppress(OSError), self._path.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps([_key(job), result])}")


def _key(job: Job) -> str:
    """The call, and the size and date of every file that it reads or wrote."""
    named = (job.source, job.out, job.recipe, job.ground, job.motion, job.markers, Path(job.source).with_suffix(".bin"))
    stamps = []
    for name in map(str, filter(None, named)):
        with contextlib.suppress(OSError, ValueError):
            stamps.append((name, Path(name).stat().st_size, Path(name).stat().st_mtime_ns))
    return json.dumps([__version__, replace(job, plots=False).as_data(), str(Path.cwd()), stamps])
