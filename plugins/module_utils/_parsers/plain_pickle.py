"""Load a pickle of plain data, and refuse any other.

An Unpickler that refuses globals is not enough for a file that we did not write: ten bytes can make it fill the
machine's memory with its memo, and a nested key can keep it hashing for ever.
"""

from __future__ import annotations

import pickletools
from typing import Any

from .output import OutputError

_MAX_OPCODES = 10_000_000
_LITERALS = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_SHORT_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


def load_plain_pickle(content: bytes) -> Any:
    """Return the plain data in a pickle. Tuples come back as lists."""
    machine = _Machine()
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
            if count > _MAX_OPCODES:
                raise OutputError(f"it has more than {_MAX_OPCODES} items, which is the limit")
            machine.run(opcode.name, argument)
        return machine.stack.pop()
    except OutputError:
        raise
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError) as error:
        raise OutputError("it is cut off or damaged") from error


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def run(self, opcode: str, argument: Any) -> None:
        if opcode in ("BINGET", "LONG_BINGET"):
            self.stack.append(self._memo[argument])
        elif opcode in _LITERALS:
            self.stack.append(argument)
        elif opcode in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            self._memo[len(self._memo) if argument is None else argument] = self.stack[-1]
        elif opcode == "MARK":
            self._marks.append(len(self.stack))
        elif opcode in _CONSTANTS:
            self.stack.append(_CONSTANTS[opcode])
        elif opcode not in ("PROTO", "FRAME", "STOP"):
            self._build(opcode)

    def _build(self, opcode: str) -> None:
        if opcode == "EMPTY_DICT":
            self.stack.append({})
        elif opcode == "EMPTY_LIST":
            self.stack.append([])
        elif opcode == "TUPLE" or opcode in _SHORT_TUPLES:
            self.stack.append(self._take(_SHORT_TUPLES.get(opcode)))
        elif opcode in ("APPEND", "APPENDS"):
            items = self._take(1 if opcode == "APPEND" else None)
            self.stack[-1].extend(items)
        elif opcode in ("SETITEM", "SETITEMS"):
            items = self._take(2 if opcode == "SETITEM" else None)
            self.stack[-1].update(zip(items[::2], items[1::2]))
        else:
            raise OutputError(f"it holds more than plain data ({opcode}), so it was not loaded")

    def _take(self, count: int | None) -> list[Any]:
        """Pop this many items or, without a count, everything since the last mark."""
        start = self._marks.pop() if count is None else len(self.stack) - count
        items = self.stack[start:]
        del self.stack[start:]
        return items
