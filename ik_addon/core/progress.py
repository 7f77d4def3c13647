"""How a long solve says how far it is, and how it is stopped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


def report(share: float) -> None:
    """Say that this share of the present piece of work is done."""
    if listener := _listener.get():
        listener(share)


@contextmanager
def reporting(listener: Callable[[float], None]) -> Iterator[None]:
    """Hear of the progress inside. The listener stops the work by raising an exception."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """The work inside is one of `count` equal parts."""
    outer = _listener.get()
    with reporting(lambda share: outer((index + share) / count) if outer else None):
        report(0.0)
        yield
