"""Telling the user that something of theirs was kept or copied, from wherever that is decided."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collector: ContextVar[list[str] | None] = ContextVar("collector", default=None)


def say(notice: str) -> None:
    if (said := _collector.get()) is None:
        print(f"IK Stack: warning: {notice}")
    elif notice not in said:
        said.append(notice)


@contextmanager
def collected() -> Iterator[list[str]]:
    """The list fills with what is said inside, for an operator's or a bake's warnings."""
    token = _collector.set(said := list[str]())
    try:
        yield said
    finally:
        _collector.reset(token)
