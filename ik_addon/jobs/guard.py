"""The files that a job reads and writes. It replaces none that it reads, and in a library run none that is not ours."""

import filecmp
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import bpy

from ..core import IKError
from ..formats import gltf
from . import ledger
from .calls import Job
from .ledger import Ledger


class ClashError(IKError):
    """An output is one of the inputs, which makes the call a wrong one."""


class OutputGuard:
    def __init__(self, job: Job) -> None:
        self._job = job
        # Dates are taken before the reading, so that a change during the job shows as one.
        self._read: dict[Path, list[int] | None] = {}
        self._written: dict[Path, list[Any]] = {}
        named = [
            Path(each)
            for each in (job.source, job.recipe, job.ground, job.motion, job.markers, job.map, *job.parts)
            if each
        ]
        self._note_reading(named)
        self._note_reading(
            each for path in named if path.suffix.lower() in gltf.SUFFIXES for each in gltf.resources(path)
        )

    def note_scene(self) -> None:
        """Take in the libraries and images that the open file uses, and refuse now what need not wait for the bake."""
        libraries = [bpy.path.abspath(each.filepath, library=each.parent) for each in bpy.data.libraries]
        self._note_reading(map(Path, [*libraries, *bpy.utils.blend_paths(absolute=True)]))
        self._check(filter(None, [self._job.out]))

    def inspect(self, drafts: Mapping[Path, Path]) -> None:
        """For `drafts.inspected`. To put the same bytes in a file's place loses nothing."""
        self._check(
            place for draft, place in drafts.items() if not (place.is_file() and filecmp.cmp(draft, place, False))
        )
        for draft, place in drafts.items():
            self._written[place] = [*(ledger.stamp(draft) or ()), ledger.digest(draft)]
            for path in self._inputs_at(place):
                self._read[path] = self._written[place][:2]
        if folder := self._job.folder:
            ledger.announce(folder, self.files(folder)["written"])

    def files(self, folder: Path) -> dict[str, Any]:
        """For the ledger of `folder`."""
        return {
            "read": {str(path): before for path, before in self._read.items()},
            "written": {ledger.name_in(folder, path): after for path, after in self._written.items()},
        }

    def _note_reading(self, paths: Iterable[Path]) -> None:
        self._read |= {path: ledger.stamp(path) for path in paths if path not in self._read}

    def _inputs_at(self, place: Path) -> list[Path]:
        return [path for path in self._read if ledger.stamp(path) and place.exists() and place.samefile(path)]

    def _check(self, places: Iterable[Path]) -> None:
        job = self._job
        for place in filter(os.path.isfile, places):
            if self._inputs_at(place):
                if not job.overwrite:
                    raise ClashError(f"{place} is an input. Write somewhere else, or add --overwrite.")
            elif job.folder and not (job.force or (job.merged_into and place == job.out)):  # parts are only a cache
                Ledger(job.folder).check_ours(place)
