"""No damage makes a reader of outside text crash, hang, invent a figure, or turn a failure into health."""

import re
import sys
from pathlib import Path

import pytest

from tests.readers.listing import READERS
from tests.readers.properties import Reader, problems, slow_runs

PLUGINS = Path(__file__).resolve().parents[2] / "plugins"
LARGEST_SAMPLE_BYTES = 30_000
each_reader = pytest.mark.parametrize("reader", READERS.values(), ids=READERS)


@each_reader
def test_the_undamaged_texts_are_what_they_are_listed_as(reader):
    for text in reader.texts:
        result = reader.read(text)
        assert result is not None
        assert not reader.is_healthy or reader.is_healthy(result)
        assert not reader.is_faulty or not reader.is_faulty(result)
    assert not any(reader.is_healthy(reader.read(text)) for text in reader.failures)


@each_reader
def test_damage_breaks_no_property(reader):
    assert list(problems(reader, [*reader.texts, *reader.failures], seed=0, rounds=12)) == []


@pytest.mark.slow
@each_reader
def test_time_is_linear_in_a_long_run(reader):
    assert list(slow_runs(reader, seed=0, places=3)) == []


@pytest.mark.long
@pytest.mark.slow
@each_reader
def test_a_deeper_search_finds_nothing(reader):
    assert list(problems(reader, [*reader.texts, *reader.failures], seed=1, rounds=60)) == []
    assert list(slow_runs(reader, seed=1, places=5)) == []


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, reader in READERS.items() if reader.samples])
def test_damage_to_real_output_breaks_no_property(samples, name):
    paths = sorted(path for pattern in READERS[name].samples for path in samples.glob(pattern))
    texts = [path.read_text(errors="replace") for path in paths if path.stat().st_size < LARGEST_SAMPLE_BYTES]
    assert texts
    assert list(problems(READERS[name], texts, seed=0, rounds=8)) == []


def test_every_parser_is_listed():
    """The listed readers must reach each file of _parsers, and each function anywhere that is named as a parser."""
    called = functions_that_the_readers_call()
    unreached = []
    for path in sorted(PLUGINS.rglob("*.py")):
        source = path.read_text()
        if path.parent.name == "_parsers" and "def " in source and not any(file == path for file, _ in called):
            unreached.append(path.name)
        for name in re.findall(r"^ *def (parse_\w+)\(", source, re.MULTILINE):
            if (path, name) not in called:
                unreached.append(f"{path.name}: {name}")
    assert unreached == [], "Add a reader for these to tests/readers/listing.py."


def functions_that_the_readers_call():
    codes = set()
    sys.setprofile(lambda frame, *_: codes.add(frame.f_code))
    try:
        for reader in READERS.values():
            for text in (*reader.texts, *reader.failures):
                reader.read(text)
    finally:
        sys.setprofile(None)
    return {(Path(code.co_filename).resolve(), code.co_name) for code in codes}


def errors_or_zero(text):
    count = re.search(r"errors: (\d{1,9})\n", text)
    return int(count[1]) if count else 0


def rate_by(pattern):
    return lambda text: [float(rate) for rate in re.findall(pattern, text)]


@pytest.mark.parametrize(
    ("reader", "words"),
    [
        (Reader(read=lambda text: text.split()[1], texts=["rate 391.47\n"]), "raises IndexError"),
        (Reader(read=rate_by(r"rate (\d{1,3}\.\d+)"), texts=["rate 391.47\n"]), "cut: result 391.4 was not printed"),
        (Reader(read=rate_by(r"(\d{3}\.\d\d)\n"), texts=["rate 391.47\n"]), "negative: result 391.47 was not printed"),
        (Reader(read=rate_by(r"rate (\d+|nan)\n"), texts=["rate 391\n"]), "not finite"),
        (
            Reader(
                read=errors_or_zero, texts=[], failures=["errors: 38\nlinks: 0\n"], is_healthy=lambda count: not count
            ),
            "a failure has become healthy",
        ),
        (
            Reader(read=lambda text: text.split(), texts=["up\nup\n"], is_faulty=lambda links: len(links) < 2),
            "a healthy machine has become faulty",
        ),
    ],
)
def test_the_properties_catch_a_careless_reader(reader, words):
    assert words in "\n".join(problems(reader, [*reader.texts, *reader.failures], seed=0, rounds=40))


@pytest.mark.long
@pytest.mark.slow
def test_a_pattern_that_backtracks_is_caught():
    reader = Reader(read=re.compile(r"(?m)^\s*enabled").findall, texts=["enabled\n"])
    assert "a run of '\\n'" in next(slow_runs(reader, seed=0, places=2))
