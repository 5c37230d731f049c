"""The ways in which a tool's output is damaged before we read it. Each takes a text and a seeded random generator."""

import json
import re
from typing import NamedTuple

from tests.tool_output import damaged

NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\d.])")
OTHER_LINES = ("epoch done, saving the model\n", "WARNING: the locale is not set\n", "Connection to login closed.\n")
NOT_FIGURES = ("N/A", "[N/A]", "nan", "-nan", "NaN", "inf", "Infinity", "1e999", "9" * 400, "9" * 5000, "", "??")
WRONG_JSON = (None, True, "", "word", [], {}, [[]], [None], {"key": {}}, -7, 7.5, float("nan"), float("inf"), 10**400)
ALPHABET = "\0\t\n\r\x1b \"#%'(),-./019:;<=>[\\]aeGN_{|}\x85\xb2\u0663\u2028\ufeff\udcff\U0001f600"
# Each is repeated into one long run, on which a careless pattern backtracks.
RUNS = (" ", "\n", " \n", "7", "a", "a ", "7 ", "7,", "a=", "a:", "a.", "[", "(", '"', "-", "#", "/", " [", "@")
_HOLE = "\x00hole"


class Damaged(NamedTuple):
    text: str
    # The number that was overwritten, and what stands in its place.
    lost: str = ""
    written: str = ""


def cut(text, chance):
    """Half of the cuts fall inside a number or at its end, where they do most harm."""
    numbers = list(NUMBER.finditer(text))
    if numbers and chance.random() < 0.5:
        number = chance.choice(numbers)
        return Damaged(text[: chance.randint(number.start(), number.end())])
    return Damaged(text[: chance.randrange(len(text))])


def line_lost(text, chance):
    lines = text.splitlines(keepends=True)
    del lines[chance.randrange(len(lines))]
    return Damaged("".join(lines))


def line_doubled(text, chance):
    lines = text.splitlines()
    at = chance.randrange(len(lines))
    lines.insert(at, lines[at])
    return Damaged("\n".join(lines) + "\n")


def interleaved(text, chance):
    """Two processes print the same text into one file, each in its own order."""
    lines = text.splitlines()
    turns = [iter(lines), iter(lines)] * len(lines)
    chance.shuffle(turns)
    return Damaged("".join(f"{next(turn)}\n" for turn in turns))


def torn(text, chance):
    """Another program's line lands in the middle of one of the tool's."""
    head = cut(text, chance).text
    return Damaged(head + chance.choice(OTHER_LINES) + text[len(head) :])


def crlf(text, _chance):
    return Damaged(text.replace("\n", "\r\n"))


def coloured(text, chance):
    word = chance.choice(list(re.finditer(r"[\w.+-]+", text)))
    return Damaged(f"{text[: word.start()]}\x1b[;m{word.group()}\x1b[m{text[word.end() :]}")


def decimal_comma(text, _chance):
    return Damaged(re.sub(r"(?<=\d)\.(?=\d)", ",", text))


def negative(text, chance):
    return _overwritten(text, chance, "-{}".format, among=r"[1-9].*")


def not_a_figure(text, chance):
    return _overwritten(text, chance, lambda _: chance.choice(NOT_FIGURES))


def wrong_json(text, chance):
    """One value of the text's JSON is lost, or gives way to one of another type or to one of enormous depth."""
    start = text.find("{")
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
    except ValueError:
        return None
    top = [document]
    parent, key = chance.choice(list(_places(top)))
    if isinstance(parent, dict) and chance.random() < 0.2:
        del parent[key]
    else:
        parent[key] = _HOLE
    value = chance.choice([*map(json.dumps, WRONG_JSON), "[" * 3000 + "]" * 3000])
    changed = json.dumps(top[0], indent=1 if "\n" in text[start:end] else None).replace(json.dumps(_HOLE), value)
    return Damaged(text[:start] + changed + text[end:], written=value)


def scrambled(text, chance):
    return Damaged(next(damaged(text, chance=chance)))


def arbitrary(text, chance):
    """The tool's own words are mixed with odd characters, so that the text gets past a reader's first look."""
    pieces = [*text.split()[:200], *ALPHABET]
    return Damaged("".join(chance.choices(pieces, k=chance.randrange(60))))


# After these, a figure that the tool did not print is the reader's own fault.
ACCIDENTS = (cut, line_lost, line_doubled, interleaved, torn, crlf, coloured, decimal_comma, negative, not_a_figure)
KINDS = (*ACCIDENTS, wrong_json, scrambled, arbitrary)


def units_of_runs(text, chance):
    """A word or a line of the tool's own starts a pattern's search again and again."""
    return [*RUNS, *(f"{word} " for word in chance.choices(text.split(), k=2)), chance.choice(text.splitlines(True))]


def places_for_a_run(text, chance):
    """Yield both ends of the text, and then places at the edges of its words."""
    yield from (0, len(text))
    edges = [edge.start() for edge in re.finditer(r"\b|$", text, re.MULTILINE)]
    while True:
        yield chance.choice(edges)


def _overwritten(text, chance, change, among=".*"):
    numbers = [number for number in NUMBER.finditer(text) if re.fullmatch(among, number.group())]
    if not numbers:
        return None
    number = chance.choice(numbers)
    written = change(number.group())
    return Damaged(text[: number.start()] + written + text[number.end() :], lost=number.group(), written=written)


def _places(parent):
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], (dict, list)):
            yield from _places(parent[key])
