"""Settings, declared once as `Annotated` metadata on a constraint's fields.

Recipe keys, validation, Blender properties and panel rows are all derived from these kinds.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

from .errors import IKError, suggestion, within
from .values import Keys, Number, Target

T = TypeVar("T")


@dataclass(frozen=True)
class Kind:
    help: str
    _: KW_ONLY
    advanced: bool = False  # shown in a closed sub-panel

    def parse(self, written: object) -> Any:
        """The value that a recipe's entry stands for."""
        raise NotImplementedError

    def check(self, value: Any) -> None:
        """Refuse a value that is of the right type but cannot be used."""


@dataclass(frozen=True)
class Text(Kind):
    def parse(self, written: object) -> str:
        if not isinstance(written, str):
            raise IKError(f"expected a name in quotes, not {written!r}.")
        return written


@dataclass(frozen=True)
class BoneName(Text):
    """A bone of the solved rig."""


@dataclass(frozen=True)
class Meshes(Text):
    """An object or a collection."""


@dataclass(frozen=True)
class Flag(Kind):
    def parse(self, written: object) -> bool:
        if not isinstance(written, bool):
            raise IKError(f"expected true or false, not {written!r}.")
        return written


@dataclass(frozen=True)
class Choice(Text):
    # Stored files hold an option's position, so new ones go at the end.
    options: tuple[tuple[str, str], ...] = ()  # name and description

    def parse(self, written: object) -> str:
        return spelled(super().parse(written))

    def check(self, value: str) -> None:
        names = [name for name, _ in self.options]
        if value not in names:
            raise IKError(f'there is no option "{value}". {suggestion(value, names)}')


@dataclass(frozen=True)
class Quantity(Kind):
    """A number that can be keyed. A recipe gives one value, or `[[frame, value], ...]`."""

    low: float = 0.0
    high: float = math.inf
    per_written: float = 1.0  # the value of 1 in a recipe

    def parse(self, written: object) -> Number:
        if not isinstance(written, list):
            return _number(written) * self.per_written
        if not written or not all(isinstance(key, list) and len(key) == 2 for key in written):
            raise IKError("expected a number, or keys such as [[1, 0.0], [10, 1.0]].")
        keys = sorted((_number(frame), _number(value) * self.per_written) for frame, value in written)
        return Keys(tuple(frame for frame, _ in keys), tuple(value for _, value in keys))

    def check(self, value: Number) -> None:
        slack = 1e-6  # Blender stores single precision
        for number in value.values if isinstance(value, Keys) else (value,):
            if not self.low - slack <= number <= self.high + slack:
                low, high, given = (each / self.per_written for each in (self.low, self.high, number))
                allowed = f"{low:g} or more" if math.isinf(high) else f"from {low:g} to {high:g}"
                raise IKError(f"{given:g} is out of range. Use a value {allowed}.")


@dataclass(frozen=True)
class Factor(Quantity):
    high: float = 1.0


@dataclass(frozen=True)
class Length(Quantity):
    """In world units."""


@dataclass(frozen=True)
class Angle(Quantity):
    """Radians in Python, degrees in a recipe."""

    low: float = -math.pi
    high: float = math.pi
    per_written: float = math.pi / 180


@dataclass(frozen=True)
class Picker(Kind):
    """A `Target`: an object's name, a world point, or `{ object, bone, offset }`."""

    def parse(self, written: object) -> Target:
        if isinstance(written, str):
            return Target(object=written)
        if not isinstance(written, dict):
            return Target(offset=_point(written))
        table = known_keys(written, ("object", "bone", "offset"))
        owner, bone = (Text("").parse(table.get(key, "")) for key in ("object", "bone"))
        return Target(owner, bone, _point(table.get("offset", [0, 0, 0])))


@dataclass(frozen=True)
class Items(Kind):
    """A tuple of further groups of settings."""

    group: type = object

    def parse(self, written: object) -> tuple[Any, ...]:
        items: list[Any] = []
        for number, table in enumerate(tables(written), 1):
            with within(f"item {number}"):
                items.append(parse(self.group, table))
        return tuple(items)

    def check(self, value: tuple[Any, ...]) -> None:
        for number, item in enumerate(value, 1):
            with within(f"item {number}"):
                check(item)


class Setting(NamedTuple):
    name: str
    kind: Kind
    default: Any  # `dataclasses.MISSING` if the user must give one

    @property
    def label(self) -> str:
        return self.name.replace("_", " ").title()

    @property
    def required(self) -> bool:
        return self.default is dataclasses.MISSING


def declared(group: type) -> tuple[Setting, ...]:
    """The settings of a dataclass, in the order of its fields."""
    return _declared(group)


@cache
def _declared(group: type) -> tuple[Setting, ...]:
    hints = get_type_hints(group, include_extras=True)
    return tuple(
        Setting(field.name, kind, field.default)
        for field in dataclasses.fields(group)
        for kind in getattr(hints[field.name], "__metadata__", ())
    )


def values_of(group: object, kind: type[Kind]) -> Iterator[Any]:
    """The values of every setting of one kind, also inside `Items`."""
    for setting in declared(group.__class__):
        value = getattr(group, setting.name)
        if isinstance(setting.kind, kind):
            yield value
        elif isinstance(setting.kind, Items):
            for item in value:
                yield from values_of(item, kind)


def check(group: object) -> None:
    for setting in declared(group.__class__):
        value = getattr(group, setting.name)
        if setting.required and (value is None or (isinstance(value, str) and not value)):
            raise IKError(f'"{setting.name}" is not set. {setting.kind.help}.')
        with within(setting.name):
            setting.kind.check(value)


def parse(group: type[T], table: Mapping[str, object], **given: object) -> T:
    """Build a dataclass of settings from a recipe's table."""
    table = known_keys(table, tuple(setting.name for setting in declared(group)))
    for setting in declared(group):
        if setting.name in table:
            with within(setting.name):
                given[setting.name] = setting.kind.parse(table[setting.name])
        elif setting.required:
            given[setting.name] = None
    built = group(**given)
    check(built)
    return built


def spelled(word: str) -> str:
    """A key or an option as we spell it, however it was typed."""
    return word.strip().lower().replace("-", "_").replace(" ", "_")


def known_keys(table: Mapping[str, object], valid: tuple[str, ...]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in table.items():
        if spelled(key) not in valid:
            raise IKError(f'unknown key "{key}". {suggestion(key, valid)}')
        if spelled(key) in found:
            raise IKError(f'"{key}" is given twice. Keep one.')
        found[spelled(key)] = value
    return found


def tables(written: object) -> list[dict[str, object]]:
    """A list of tables; a single table counts as a list of one."""
    items: list[Any] = written if isinstance(written, list) else [written]
    if not all(isinstance(item, dict) for item in items):
        raise IKError(f"expected tables of settings, not {written!r}.")
    return items


def _number(written: object) -> float:
    if isinstance(written, bool) or not isinstance(written, int | float) or not abs(written) < 1e30:
        raise IKError(f"expected a number such as 0.5, without quotes, not {written!r}.")
    return float(written)


def _point(written: object) -> tuple[float, float, float]:
    if not isinstance(written, list) or len(written) != 3:
        raise IKError(f"expected a point such as [0.0, 1.5, 0.4], not {written!r}.")
    x, y, z = map(_number, written)
    return x, y, z
