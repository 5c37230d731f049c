"""What must hold for every reader of outside text, however that text is damaged."""

import contextlib
import dataclasses
import functools
import math
import random
import re
import signal
import time
import types
import typing
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.output import OutputError
from tests.readers import damage

REFUSED = object()
HANG_SECONDS = 5
# A search that starts again at every character of a long run takes longer than this.
SLOW_SECONDS = 0.02
PRINTED_NUMBER = re.compile(r"(?<!\w)\d+(?:\.\d+)?[eE][+-]?\d+|\d+(?:\.\d+)?")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reader:
    read: Callable[[str], object]
    # Whole output of a healthy machine.
    texts: Sequence[str]
    # Patterns for files of real output, in the folder of samples.
    samples: Sequence[str] = ()
    # What it says that it raises.
    errors: tuple[type[Exception], ...] = (OutputError,)
    # The fields whose numbers are counted, summed or mere names, and so are not figures of the text.
    derived: Collection[str] = ()
    # By field, the factors by which a printed number may have been multiplied.
    scales: Mapping[str, Sequence[float]] = dataclasses.field(default_factory=dict)
    # Output of a machine with a fault or an unknown state, and how the reader's caller tells that from health.
    failures: Sequence[str] = ()
    is_healthy: Callable[[typing.Any], object] | None = None
    # Whether the result would convict a host.
    is_faulty: Callable[[typing.Any], object] | None = None
    # The kinds of damage that leave output which the tool could have printed, or which it cannot suffer.
    # They must still crash nothing.
    blind_to: Collection[Callable] = ()


def problems(reader, texts, *, seed, rounds):
    """Yield each property that damage breaks, with the kind of damage and the text that shows it."""
    for text in texts:
        whole = _read(reader, text)
        chance = random.Random(f"{seed} {text}")
        for kind in damage.KINDS:
            copies = dict.fromkeys(kind(text, chance) for _ in range(rounds))
            for copy in filter(None, copies):
                if problem := _problem(reader, text, whole, kind, copy):
                    yield f"{kind.__name__}: {problem}: {_difference(text, copy.text)}"


def slow_runs(reader, *, seed, places, length=6000):
    """Yield each long run on which the time grows much faster than the length."""
    for text in reader.texts:
        chance = random.Random(f"{seed} {text}")
        for unit in damage.units_of_runs(text, chance):
            for _, at in zip(range(places), damage.places_for_a_run(text, chance)):
                seconds = functools.partial(_seconds, reader, text[:at], unit, text[at:])
                try:
                    is_slow = _grows_too_fast(seconds, length)
                except Exception as error:
                    yield f"a run of {unit!r} after {text[:at][-30:]!r} raises {error!r:.80}"
                    break
                if is_slow:
                    yield f"a run of {unit!r} after {text[:at][-30:]!r} takes more than linear time"
                    break


def _grows_too_fast(seconds, length):
    if seconds(length) < SLOW_SECONDS:
        return False
    # Four times the length may take ten times as long. A busy machine gets three tries.
    return all(seconds(4 * length) > 10 * max(seconds(length), SLOW_SECONDS / 2) for _ in range(3))


def _seconds(reader, before, unit, after, length):
    start = time.process_time()
    _read(reader, before + unit * (length // len(unit)) + after)
    return time.process_time() - start


def _read(reader, text):
    with _deadline(), contextlib.suppress(*reader.errors):
        return reader.read(text)
    return REFUSED


class HangError(Exception):
    pass


@contextlib.contextmanager
def _deadline():
    def stop(*_):
        raise HangError

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _problem(reader, text, whole, kind, copy):
    try:
        result = _read(reader, copy.text)
    except Exception as error:
        return f"it raises {error!r:.80}"
    if result is REFUSED:
        return None
    if field := next(_mistyped(result), None):
        return f"{field} is not of its declared type"
    for field, figure in _figures(result):
        if not abs(figure) < 1e300:
            return f"{field} is not finite"
    if kind in reader.blind_to:
        return None
    if kind in damage.ACCIDENTS and (invented := _invented(reader, text, copy, result)):
        return f"{invented} was not printed"
    if kind in (damage.scrambled, damage.arbitrary):
        return None
    if text in reader.failures and reader.is_healthy(result):
        return "a failure has become healthy"
    # A number that is written in may truly show a fault.
    may_show_a_fault = text in reader.failures or PRINTED_NUMBER.search(copy.written)
    if reader.is_faulty and not may_show_a_fault and reader.is_faulty(result) and not reader.is_faulty(whole):
        return "a healthy machine has become faulty"
    return None


def _invented(reader, text, copy, result):
    kept = _printed(text) - Counter([float(copy.lost)] if copy.lost else [])
    # A hyphen before a number may or may not be its sign. One that the damage has written certainly is.
    numbers = {*kept, *(-number for number in kept)}
    with contextlib.suppress(ValueError):
        numbers.add(float(copy.written))
    for field, figure in _figures(result):
        if field in reader.derived:
            continue
        if not _is_among(figure, numbers, reader.scales.get(field)):
            return f"{field} {figure}"
    return None


def _is_among(figure, numbers, scales):
    if scales is None:
        return float(figure) in numbers
    return any(math.isclose(figure, number * scale, rel_tol=1e-6) for number in numbers for scale in scales)


@functools.cache
def _printed(text):
    return Counter(map(float, PRINTED_NUMBER.findall(text)))


def _figures(value, field="result"):
    """Yield every number of a result, with the name of the field that holds it."""
    if dataclasses.is_dataclass(value):
        for name, inner in vars(value).items():
            yield from _figures(inner, name)
    elif isinstance(value, dict):
        for key, inner in value.items():
            # The filters give their records as dictionaries.
            yield from _figures(inner, str(key) if field == "result" else field)
    elif isinstance(value, (list, tuple, set)):
        for inner in value:
            yield from _figures(inner, field)
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        yield field, value


def _mistyped(value):
    if dataclasses.is_dataclass(value):
        for name, hint in _hints(type(value)).items():
            if not _has_type(getattr(value, name), hint):
                yield name
            yield from _mistyped(getattr(value, name))
    elif isinstance(value, (dict, list, tuple)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _mistyped(inner)


_hints = functools.cache(typing.get_type_hints)


def _has_type(value, hint):
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_has_type(value, each) for each in inner)
    if origin is typing.Literal:
        return isinstance(value, type(inner[0]))
    if origin in (list, Sequence):
        return isinstance(value, origin) and all(_has_type(each, inner[0]) for each in value)
    if origin in (dict, Mapping):
        return isinstance(value, origin) and all(_has_type(each, inner[1]) for each in value.values())
    if hint in (int, float):
        return isinstance(value, (int, hint)) and not isinstance(value, bool)
    return hint is typing.Any or isinstance(value, origin or hint)


def _difference(text, copy):
    """Quote the damaged copy where it begins to differ."""
    if copy.count("\n") > text.count("\n") + 1 and "{" in text:
        text, copy = "".join(text.split()), "".join(copy.split())
    at = next((at for at, (one, other) in enumerate(zip(text, copy)) if one != other), min(len(text), len(copy)))
    return f"{copy[max(0, at - 40) : at]!r} then {copy[at : at + 40]!r}"
