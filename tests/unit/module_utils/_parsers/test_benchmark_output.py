import contextlib
import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufabric.nccl.plugins.filter.parse_perftest import parse_perftest
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.iperf3 import parse_iperf3
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.nvidia_smi_status import parse_gpu_status
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.output import OutputError
from tests.lab.gpu_output import gpu_output
from tests.tool_output import DISGUISES, expected_values

BANDWIDTH = " #bytes #iterations BW peak[{0}] BW average[{0}] MsgRate[Mpps]\n 65536 5000 0.00 {1} \t\t 0.176554\n---\n"
LATENCY = (
    " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] t_stdev[usec] 99% percentile[usec] "
    "99.9% percentile[usec]\n 2 1000 1.50 9.00 1.80 \t 1.90 0.00 2.40 9.00\n"
)
IPERF3 = json.dumps({"end": {"sum_received": {"bits_per_second": 9.4e9}, "sum_sent": {"retransmits": 3}}})
GPUS = gpu_output(["0000:1b:00.0"], {"slow_gpu": 0})


def test_every_perftest_sample_gives_its_values(samples):
    for text, expected in expected_values(samples, "perftest"):
        if expected["status"] == "failed" or expected.get("bw_unit") == "not stated":
            with pytest.raises(
                AnsibleFilterError, match="no perftest table" if expected["status"] == "failed" else "no unit"
            ):
                parse_perftest(text)
            continue
        rows = parse_perftest(text)["rows"]
        assert rows[-1]["size_bytes"] == int(expected["last_size_bytes"])
        if "bw_unit" in expected:
            factor = 1 if expected["bw_unit"] == "Gb/sec" else 0.008388608
            assert rows[-1]["average_gbit_s"] == pytest.approx(float(expected["last_bw_average"]) * factor)
        else:
            assert [rows[0]["average_us"], rows[-1]["average_us"]] == [
                float(expected[f"{end}_t_avg_usec"]) for end in ("first", "last")
            ]


def test_every_soft_roce_table_is_read_and_every_json_refused(samples):
    tables = [text for path in samples.glob("perftest-soft-roce/*/*.stdout") if "#bytes" in (text := path.read_text())]
    with_rows = [text for text in tables if text.partition("#bytes")[2].count("\n") > 1]
    assert len(with_rows) > 12
    assert all(row["average_gbit_s"] or row["average_us"] for text in with_rows for row in parse_perftest(text)["rows"])
    for path in samples.glob("perftest-soft-roce/*/*.json"):
        with pytest.raises(AnsibleFilterError, match="JSON, which records no unit"):
            parse_perftest(path.read_text())


def test_every_xml_sample_gives_its_values(samples):
    for text, expected in expected_values(samples, "nvidia-smi-xml"):
        status = parse_gpu_status(text)
        found = [str(len(status.gpus)), status.driver_version, status.gpus[0].name, f"{status.gpus[0].memory_mib} MiB"]
        assert found == [expected[key] for key in ("gpu_count", "driver_version", "gpu0_name", "gpu0_memory_total")]


@pytest.mark.parametrize("disguise", [str, *DISGUISES.values()])
@pytest.mark.parametrize(("unit", "value"), [("Gb/sec", "83.88608"), ("MB/sec", "10000.00"), ("MiB/sec", "10000")])
def test_units_are_converted_however_the_text_was_saved(unit, value, disguise):
    (row,) = parse_perftest(disguise(BANDWIDTH.format(unit, value)))["rows"]
    assert row["size_bytes"] == 65536
    assert row["average_gbit_s"] == 83.88608
    assert row["peak_gbit_s"] is None


def test_latency_with_and_without_percentiles():
    (row,) = parse_perftest(LATENCY)["rows"]
    (timed,) = parse_perftest(" #bytes #iterations t_avg[usec] tps average\n 2 520000 1.92 260000.00\n")["rows"]
    assert [(each["average_us"], each["p99_us"]) for each in (row, timed)] == [(1.9, 2.4), (1.92, None)]


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        (parse_perftest, BANDWIDTH.format("Gb/sec", "92.57")),
        (parse_perftest, LATENCY),
        (parse_iperf3, IPERF3),
        (parse_gpu_status, GPUS["status"]),
    ],
)
def test_output_that_is_cut_off_gives_the_whole_answer_or_none(parser, text):
    whole = parser(text)
    for end in range(len(text)):
        with contextlib.suppress(OutputError, AnsibleFilterError):
            assert parser(text[:end]) == whole
