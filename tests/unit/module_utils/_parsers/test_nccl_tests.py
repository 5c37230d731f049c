import contextlib
import re

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.nccl_tests import Rank, Row, parse_nccl_tests
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.output import OutputError
from tests.tool_output import DISGUISES, NCCL_TESTS, damaged, expected_values

FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 2\n"


def test_every_sample_gives_its_expected_values(samples):
    for text, expected in expected_values(samples, "nccl-tests"):
        runs = parse_nccl_tests(text)
        peak = max(runs[0].rows, key=lambda row: row.busbw_gbyte_s, default=None)
        found = {
            "rank_count": runs[0].ranks,
            "peak_busbw_GBps": peak and peak.busbw_gbyte_s,
            "peak_size_bytes": peak and peak.size_bytes,
            "avg_busbw_GBps": runs[0].average_busbw_gbyte_s,
            "run_count": len(runs),
            "last_run_avg_busbw_GBps": runs[-1].average_busbw_gbyte_s,
        }
        assert runs[0].failed == (expected.pop("status", None) == "failed")
        assert {key: found[key] for key in expected} == {key: float(value) for key, value in expected.items()}
        assert all(run.complete != run.failed for run in runs)
        assert all(parse_nccl_tests(disguise(text)) == runs for disguise in DISGUISES.values())


def test_a_run_is_read_whole():
    (run,) = parse_nccl_tests(NCCL_TESTS)
    assert run.ranks == 2
    assert run.hosts == ["gpu1", "2gpu"]
    assert run.collective == "all_reduce"
    assert run.devices[1] == Rank(1, "2gpu", 72, 0, "0000:1b:00", "NVIDIA H100")
    assert run.rows == [Row(1024, 20.5, 1.25, 2.5, 2.4, 0), Row(2048, 1.6e7, 3.25, 6.5, 6.4, 0)]
    assert run.average_busbw_gbyte_s == 4.45
    assert run.complete
    assert not run.failed
    assert run.error is None


@pytest.mark.parametrize("disguise", DISGUISES)
def test_launchers_and_noise_change_nothing(disguise):
    assert parse_nccl_tests(DISGUISES[disguise](NCCL_TESTS)) == parse_nccl_tests(NCCL_TESTS)


@pytest.mark.parametrize(
    ("headings", "row", "wrong"),
    [
        ("time algbw busbw error time algbw busbw error", "9 1.0 2.0 N/A 8 3.0 4.0 N/A", None),
        ("redop time algbw busbw error time algbw busbw error", "9 1.0 2.0 2e-07 8 3.0 4.0 0e+00", 0),
        ("root time algbw busbw error time algbw busbw error", "0 9 1.0 2.0 0e+00 8 3.0 4.0 0e+00", 0),
        (
            "redop root cputime algbw busbw #wrong cputime algbw busbw #wrong timestamp",
            "sum -1 9 1.0 2.0 0 8 3.0 4.0 0 2026-03-01 10:00:00",
            0,
        ),
        (
            "redop root" + " time algbw busbw #wrong i_min i_max i_p99 i_cv%" * 2,
            "sum -1 9 1.0 2.0 2 5 6 7 0.5 8 3.0 4.0 1.5e+06 5 6 7 0.5",
            1_500_002,
        ),
        (None, "sum -1 9 1.0 2.0 0 8 3.0 4.0 0", 0),
    ],
)
def test_each_layout_is_read_by_its_header(headings, row, wrong):
    header = f"# size count type {headings}\n" if headings else ""
    (run,) = parse_nccl_tests(f"{header} 64 16 float {row}\n{FOOTER}")
    assert run.rows == [Row(64, 9, 1, 2, 4, wrong)]
    assert run.complete
    assert run.failed == bool(wrong)


@pytest.mark.parametrize(
    "intruder",
    [
        "gpu1:71:80 [0] NCCL INFO Connected all rings\n",
        "2gpu:72:81 [0] NCCL INFO 8 8 float channels\ngpu1:71:80 [0] NCCL INFO 1 2 3 4\n",
        "other:72:81 [0] NCCL INFO Connected all trees\n",
        "\n[2026-03-01 10:00:00] gpu1:71:80 [0] net.cc:5 NCCL WARN Something odd\n",
        "NCCL version 2.18.1+cuda12.1\n",
        "[1,0]<stdout>:",
    ],
)
@pytest.mark.parametrize("before", ["    20.50", "    21.00", "\n        2048"])
def test_a_log_line_inside_a_row_changes_nothing(intruder, before):
    assert parse_nccl_tests(NCCL_TESTS.replace(before, intruder + before)) == parse_nccl_tests(NCCL_TESTS)


def test_a_run_that_lost_a_row_is_not_complete():
    (run,) = parse_nccl_tests(NCCL_TESTS.replace("6.50", "6.5oops"))
    assert len(run.rows) == 1
    assert not run.complete


def test_d01_tables_of_a_build_without_mpi_never_make_one_run():
    alone = [line for line in NCCL_TESTS.splitlines(keepends=True) if "Rank  1" not in line]
    other = [line.replace("gpu1", "gpu2") for line in alone]
    assert [(run.hosts, run.complete) for run in parse_nccl_tests("".join(alone + other))] == [
        (["gpu1"], True),
        (["gpu2"], True),
    ]
    mixed = parse_nccl_tests("".join(map(str.__add__, alone, other)))
    assert len(mixed) > 1
    assert not any(run.complete or run.ranks > 1 for run in mixed)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("3: gpu1: Test CUDA failure common.cu:9 'x'\n .. gpu1 pid 7: Test failure", "gpu1: Test CUDA failure"),
        ("invalid option 'Q'\nUSAGE: all_reduce_perf", "invalid option"),
        (NCCL_TESTS.replace("0 OK", "3 FAILED"), "# Out of bounds values : 3 FAILED"),
        (NCCL_TESTS.replace("4.45", "4.45 FAILED"), "# Avg bus bandwidth"),
    ],
)
def test_the_first_failure_is_kept(text, error):
    (run,) = parse_nccl_tests(text)
    assert run.failed
    assert run.error.startswith(error)


@pytest.mark.parametrize(("text", "message"), [(" \n", "empty"), ("sh: mpirun: not found", "mpirun: not found")])
def test_output_without_a_table_is_refused(text, message):
    with pytest.raises(OutputError, match=message):
        parse_nccl_tests(text)


def test_a_cut_before_the_footer_is_never_complete():
    for end in range(re.search("4.45", NCCL_TESTS).start() + 1):
        with contextlib.suppress(OutputError):
            assert not any(run.complete for run in parse_nccl_tests(NCCL_TESTS[:end]))


def test_damage_gives_runs_or_an_output_error():
    for text in damaged(NCCL_TESTS):
        with contextlib.suppress(OutputError):
            assert all(run.rows for run in parse_nccl_tests(text) if run.complete)


def test_rccl_tests_adds_lines_of_its_own_and_spells_ranks_differently():
    text = NCCL_TESTS.replace("Group  0 ", "").replace("1b:00]", "1b:00.0]")
    text = text.replace("# Using devices", "rccl-tests: Version develop:ae3e635\n# Using devices")
    text = text.replace("#       size", "RCCL version : 2.27.7-HEAD:0d2c4fd\nHIP version  : 7.0.51831\n#       size")
    (run,) = parse_nccl_tests(text)
    assert run.complete
    assert run.rows == parse_nccl_tests(NCCL_TESTS)[0].rows
    assert [rank.bus_id for rank in run.devices] == ["0000:1b:00.0"] * 2


@pytest.mark.parametrize(("printed", "average"), [("59.3638", 59.3638), ("59.36", None), ("59.36\n", 59.36)])
def test_an_average_that_ends_the_text_counts_only_if_no_digit_can_be_missing(printed, average):
    (run,) = parse_nccl_tests(NCCL_TESTS.partition("4.45")[0] + printed)
    assert (run.average_busbw_gbyte_s, run.complete) == (average, True)


@pytest.mark.parametrize("size", ["-2048", "N/A", "20gpu1: epoch done\n48"])
def test_a_table_whose_last_row_has_a_damaged_size_is_not_complete(size):
    (run,) = parse_nccl_tests(NCCL_TESTS.replace("2048    512", f"{size}    512"))
    assert ([row.size_bytes for row in run.rows], run.complete) == ([1024], False)
