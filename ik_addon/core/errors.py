"""The one error that users see: it says where, what, and the way out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

LISTED = 12


class IKError(Exception):
    """Input that cannot be used. The message is complete and needs no traceback."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Put `place` in front of any `IKError` raised inside."""
    try:
        yield
    except IKError as error:
        raise IKError(f"{place}: {error}" if place else str(error)) from None


def listing(names: Iterable[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    more = f" and {len(quoted) - LISTED} more" if len(quoted) > LISTED else ""
    return ", ".join(quoted[:LISTED]) + more


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The way out of an unknown name: its likely spelling, else the valid names."""
    folded = {choice.casefold(): choice for choice in valid}
    close = get_close_matches(name.casefold(), folded, n=1)
    close = close or [choice for choice in folded if name and choice.endswith(name.casefold())]
    if close:
        return f'Did you mean "{folded[close[0]]}"?'
    return f"Choose from {listing(folded.values())}." if folded else "There is none to choose from."
