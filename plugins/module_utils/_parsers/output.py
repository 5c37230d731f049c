"""What every reader of a tool's output shares."""

from __future__ import annotations

import re
from collections.abc import Iterator

MAX_CHARACTERS = 64 * 2**20
_COLOUR = re.compile(r"\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]")
# Control characters but the tab and the line feed, marks without width, and what undecodable bytes have become.
_NOISE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b-\u200f\u2060\ufeff\ufffd\ud800-\udfff]+")
_PLAIN_BYTES = bytes([ord("\t"), ord("\n"), *range(ord(" "), ord("~") + 1)])
# What web pages, mail and chat put in the place of plain characters.
_TYPOGRAPHY = {
    **dict.fromkeys("\xa0\u2002\u2003\u2007\u2009\u202f\u3000", " "),
    **dict.fromkeys("\u2018\u2019", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u2010\u2011\u2013\u2212", "-"),
}

# It follows a number that may have lost its last digits, so that no pattern takes that for a figure.
CUT_MARK = "(cut)"
_LONGEST_NUMBER = 40
_LAST_NUMBER = re.compile(r"\d[\d.e+-]*\Z", re.ASCII)
_GLUED_NUMBER = re.compile(r"\s*\d+[^\d\s]")


class OutputError(ValueError):
    """Output that cannot be read. The message names the cause."""


def clean_lines(text: str) -> Iterator[str]:
    """Yield the lines of a text, without their ends and without what a terminal would not show."""
    if len(text) > MAX_CHARACTERS:
        raise OutputError(f"The output has {len(text)} characters, and the limit is {MAX_CHARACTERS}.")
    return (clean_line(line.group()) for line in re.finditer(r"[^\r\n]*(?:\r*\n|\r+)|[^\r\n]+", text))


def clean_line(line: str) -> str:
    return clean_text(line).replace("\n", "")


def clean_text(text: str) -> str:
    """Return the text without what a terminal would not show. Line feeds stay."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if text.isascii():
        # This is much quicker than a search for the other characters.
        if not text.encode().translate(None, _PLAIN_BYTES):
            return text
    else:
        for fancy, plain in _TYPOGRAPHY.items():
            text = text.replace(fancy, plain)
        if text.replace("\n", "").isprintable() and "\ufffd" not in text:
            return text
    return _NOISE.sub("", text)


def with_cut_marked(text: str, *, whole: str = "0") -> str:
    """Mark a number that ends the text without a line feed, as it does when a disk fills or a tool is killed.

    A number that matches the pattern `whole` shows by its form that nothing is missing.
    """
    number = _LAST_NUMBER.search(text[-_LONGEST_NUMBER:])
    return text + CUT_MARK if number and not re.fullmatch(whole, number.group()) else text


def is_rest_of_a_number(line: str, *, previous: str) -> bool:
    """Tell whether another program's line, `previous`, has split the first number of an indented row."""
    return line[:1].isdigit() and bool(_GLUED_NUMBER.match(previous))


def printable(text: str) -> str:
    if not text.isprintable():
        text = "".join(each if each.isprintable() else " " for each in text)
    return text.strip()


def unexpected(text: str, missing: str) -> OutputError:
    """Return the error for output that lacks what was asked for.

    It quotes the first line, where a failed tool says why.
    """
    first = next(filter(None, map(str.strip, clean_lines(text))), None)
    return OutputError(f"The output has no {missing}. It begins: {first[:200]}" if first else "The output is empty.")
