"""What a call asks for, as data: one job for each input."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Self, TypeAlias, get_args

from ..core.drafts import discard_drafts

EXAMPLE, AHEAD = "example:", "ahead"
ENGINES = ("unity", "unreal", "godot")
HANDS = ("relaxed", "fist", "flat", "grip", "keep")
# "input", and either "error", or "armature" and "clips". A bake also has its "output", and "files" for the ledger.
Result: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Job:
    source: str  # a path, or example:NAME
    out: Path | None = None  # a job without one is a check
    recipe: Path | None = None
    ground: str | None = None
    armature: str | None = None
    action: str | None = None
    all_actions: bool = False
    frames: tuple[float, float] | None = None
    scale: float = 1.0
    step: int = 1
    max_error: float = 0.0
    walk_along: str | None = None  # a curve's name, or AHEAD
    travel: str = "object"
    contacts: bool = False
    as_baked: bool = False
    markers: Path | None = None
    up: str | None = None
    rate: float = 0.0
    unit: str | None = None
    motion: Path | None = None  # given as --source
    run_scripts: bool = False
    preview: Path | None = None
    preview_width: int | None = None
    max_slide: float | None = None  # in millimetres, in place of the stack's own limits
    max_worst_slide: float | None = None
    max_float: float | None = None
    max_penetration: float | None = None
    trust: str | None = None
    no_sliding: bool = False
    touch: str | None = None
    carry: str | None = None
    plots: bool = False  # whether the result is to hold each foot's heights
    overwrite: bool = False  # whether it may replace a file that it reads
    folder: Path | None = None  # of a library run, whose ledger says which files there are ours
    force: bool = False  # whether it may replace the others
    smooth: bool = False
    map: Path | None = None
    actor: str | None = None  # the source's armature
    self_collision: bool | None = None  # None leaves it as the stack has it
    soft_parts: str | None = None
    arm_spacing: float = 0.0  # in degrees
    root_motion: str = "keep"
    root_turning: bool = False
    root_axes: str = "both"
    root_height: str = "climbs"
    root_start: str | None = None  # as Root Motion's `start`; see `inputs.with_root_start` for the default
    engine: str | None = None
    all_bones: bool = False
    fit_steps: bool = False
    speed: float = 0.0
    start_stop: bool = False
    editable_keys: bool = False
    layer: bool = False
    loop: bool = False
    find_loop: bool = False  # also among the `frames` that are given
    mirror: bool = False
    hands: str | None = None
    fps: float = 0.0
    length: float = 0.0
    direction: str | None = None
    source_frames: tuple[float, float] | None = None  # in the numbers of `motion`, where `frames` are the scene's
    events: bool = False
    old_takes: bool = True
    name: str = ""  # of its one take, if it is part of a set
    from_library: bool = False  # whether `motion` is one of many, which then names the job
    merged_into: Path | None = None  # the file of takes for which `out` holds this job's alone
    parts: tuple[str, ...] = ()  # such outputs, for the job that gathers them
    replaced_takes: tuple[str, ...] = ()  # the character's own, whose names those take
    renamed_takes: tuple[tuple[str, str, str], ...] = ()  # a part, a take in it, and that take's name among the others

    @property
    def label(self) -> str:
        return f'take "{self.name}"' if self.name else str(self.motion) if self.from_library else self.source

    def as_data(self) -> dict[str, Any]:
        """For JSON, and so for a worker on any system."""
        return {name: str(value) if isinstance(value, Path) else value for name, value in asdict(self).items()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        paths = {
            each.name: Path(data[each.name]) for each in fields(cls) if Path in get_args(each.type) and data[each.name]
        }
        values: dict[str, Any] = {
            **data,
            **paths,
            **{name: data[name] and tuple(data[name]) for name in ("frames", "source_frames")},
            **{name: tuple(data[name]) for name in ("parts", "replaced_takes")},
            "renamed_takes": tuple(map(tuple, data["renamed_takes"])),
        }
        return cls(**values)

    def discard_drafts(self, folder: Path = Path()) -> None:
        """Remove what was being written when the job was cut short. Its paths start from `folder`."""
        for path in filter(None, (self.out, self.preview)):
            discard_drafts(folder / path)


@dataclass(frozen=True)
class Call:
    jobs: list[Job]
    report: Path | None
    workers: int
    timeout: float
    scheduler: str | None
    strict: bool = False  # whether a clip that needs a look shows in the exit status
    refused: Sequence[Result] = ()  # the takes of a manifest that are no jobs, each with its error
    places: Mapping[str, str] = field(default_factory=dict)  # by a job's label, where a manifest asks for it


def has_failed(result: Result) -> bool:
    return "error" in result or any(clip.get("past_limits") for clip in result["clips"])
