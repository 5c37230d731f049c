from types import SimpleNamespace

import pytest

from tests.lab_first import lab_tests_first


def ordered(names, workers):
    """A capital letter stands for a lab test."""
    tests = [SimpleNamespace(name=name, fixturenames=["start_lab"] * name.isupper()) for name in names]
    return "".join(test.name for test in lab_tests_first(tests, workers=workers))


def test_each_workers_stretch_begins_with_its_share_of_the_lab():
    assert ordered("abcdefgVWXYZ", workers=3) == "VYab" + "WZcd" + "Xefg"


@pytest.mark.parametrize("names", ["", "a", "A", "ABCD", "abcd", "ABCDe", "aBcDeFg"])
@pytest.mark.parametrize("workers", [1, 2, 3, 8])
def test_no_test_is_lost_or_repeated(names, workers):
    assert sorted(ordered(names, workers)) == sorted(names)
