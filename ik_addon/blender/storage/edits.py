"""Telling the preview of a changed stack, and keeping it quiet during our own changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import bpy

listeners: list[Callable[[Any, int], None]] = []
_is_paused = ContextVar("is_paused", default=False)
_is_batched = ContextVar("is_batched", default=False)


def is_enabled() -> bool:
    """Whether any copy of the add-on is enabled, this one or an installed one."""
    return "ik_stack" in bpy.types.Object.bl_rna.properties


def is_paused() -> bool:
    return _is_paused.get()


@contextmanager
def paused() -> Iterator[None]:
    """Keep the preview from reacting to our own changes."""
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def touch(rig: Any, entry: int = 0) -> None:
    """Say that the stack changed, from this entry on."""
    for listener in listeners:
        listener(rig, entry)
    rig.update_tag(refresh={"DATA"})


def is_batched() -> bool:
    return _is_batched.get()


@contextmanager
def batched(rig: Any, entry: int) -> Iterator[None]:
    """`touch` once for many settings. To find which entry each is in, Blender searches the whole stack."""
    token = _is_batched.set(True)
    try:
        yield
    finally:
        _is_batched.reset(token)
        touch(rig, entry)
