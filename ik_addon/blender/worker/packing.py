"""Pickling for the solver process. Both ends run the same Python and the same copy of this package.

Outcomes hold closures, which `pickle` refuses and Blender has no library for, so those go by value. A reply refers
to the arrays and objects of its request instead of copying them, which also keeps their identity.
"""

import marshal
import pickle
import sys
from importlib import import_module
from pathlib import Path
from types import CellType, FunctionType
from typing import Any

import numpy as np

PACKAGE = __name__.removesuffix(".blender.worker.packing")


def write(path: Path, value: Any, shared: dict[int, Any] | None = None) -> dict[int, Any]:
    """The file appears whole. Returns what it holds by number, for reading the reply."""
    with (draft := path.with_name(f"{path.name}.part")).open("wb") as file:
        pickler: Any = _Pickler(file, pickle.HIGHEST_PROTOCOL) if shared is None else _Replying(file, shared)
        pickler.dump(value)
    draft.replace(path)
    return dict(pickler.memo.copy().values())


def read(path: Path, shared: dict[int, Any] | None = None) -> tuple[Any, dict[int, Any]]:
    """The value, and what it holds by number, for writing the reply."""
    with path.open("rb") as file:
        unpickler: Any = _Reading(file, shared or {})
        return unpickler.load(), unpickler.memo.copy()


def _is_ours(kind: Any) -> bool:
    return kind.__module__.startswith(f"{PACKAGE}.")


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, type | FunctionType):
            return NotImplemented
        if not (_is_ours(value) or value.__module__.partition(".")[0] in {"numpy", *sys.stdlib_module_names}):
            raise pickle.PicklingError(f"the solver process does not have {value.__module__}")
        if isinstance(value, type) or "<" not in value.__qualname__:
            return NotImplemented
        cells = {}
        for index, cell in enumerate(value.__closure__ or ()):
            try:
                cells[index] = cell.cell_contents
            except ValueError:  # a variable that was never assigned
                continue
        code, state = marshal.dumps(value.__code__), (cells, value.__defaults__, value.__kwdefaults__)
        return _function, (code, value.__globals__["__name__"]), state, None, None, _fill


class _Replying(_Pickler):
    def __init__(self, file: Any, shared: dict[int, Any]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._numbers = {
            id(each): number for number, each in shared.items() if isinstance(each, np.ndarray) or _is_ours(type(each))
        }

    def persistent_id(self, value: Any) -> int | None:
        return self._numbers.get(id(value))


class _Reading(pickle.Unpickler):
    def __init__(self, file: Any, shared: dict[int, Any]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, number: int) -> Any:
        return self._shared[number]


def _function(marshalled: bytes, module: str) -> FunctionType:
    code = marshal.loads(marshalled)
    return FunctionType(code, vars(import_module(module)), closure=tuple(CellType() for _ in code.co_freevars))


def _fill(function: Any, state: Any) -> None:
    cells, function.__defaults__, function.__kwdefaults__ = state
    for index, value in cells.items():
        function.__closure__[index].cell_contents = value
