"""Distinct names for the takes of many sources in one file. Engines go by those names, so each keeps its own."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from ..core import drafts
from ..core.text import shortened
from .calls import Job, Result

RECORD = "names.json"  # among the parts: for each source, the name that each of its takes was given


def settle(jobs: Sequence[Job], results: Sequence[Result]) -> tuple[tuple[str, str, str], ...]:
    """Give the results' clips their names in the file. Returns a job's `renamed_takes`."""
    folder, earlier = Path(jobs[0].folder or ""), dict[str, dict[str, str]]()
    with suppress(OSError, ValueError):
        earlier = json.loads((folder / RECORD).read_bytes())
    sources = [Path(job.out or "").relative_to(folder).with_suffix("").as_posix() for job in jobs]
    # A source that failed this time holds on to its names.
    wanted = {
        source: [clip["action"] for clip in result.get("clips", ())] or list(earlier.get(source, [Path(source).stem]))
        for source, result in zip(sources, results, strict=True)
    }
    names = distinct(wanted, earlier)
    drafts.save(folder / RECORD, json.dumps(names, indent=1))
    renamed = []
    for job, source, result in zip(jobs, sources, results, strict=True):
        for clip in result.get("clips", ()):
            if (name := names[source][clip["action"]]) != clip["action"]:
                renamed.append((str(job.out), clip["action"], name))
                clip["action"] = name
    return tuple(dict.fromkeys(renamed))


def distinct(wanted: dict[str, list[str]], earlier: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
    """For each source's path and each of its takes, a name that no other has, in any case."""
    claims = Counter(take.casefold() for takes in wanted.values() for take in takes)
    names = {
        source: {take: name for take, name in earlier.get(source, {}).items() if take in takes}
        for source, takes in wanted.items()
    }
    taken = {name.casefold() for given in names.values() for name in given.values()}
    takes = [(source, take) for source in wanted for take in wanted[source] if take not in names[source]]
    for source, take in sorted(takes, key=lambda each: claims[each[1].casefold()] > 1):
        options = map(shortened, _options(Path(source), take, is_contested=claims[take.casefold()] > 1))
        names[source][take] = next(each for each in options if each.casefold() not in taken)
        taken.add(names[source][take].casefold())
    return names


def _options(source: Path, take: str, is_contested: bool) -> Iterator[str]:
    if not is_contested:
        yield take
    stem = [source.stem] * (shortened(source.stem) != take)
    yield (placed := "_".join([*source.parent.parts, *stem, take]))
    yield f"{placed}_{source.suffix[1:]}"
    yield from (f"{placed}_{number}" for number in count(2))
