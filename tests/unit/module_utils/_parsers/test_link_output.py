import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.links import Gauge
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.mlxlink import parse_mlxlink
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.output import OutputError
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.qos import parse_dcb, parse_mlnx_qos
from tests.link_output import EFFECTIVE_BER, MODULE, SYMBOL_BER, dcb_app, dcb_pfc, mlnx_qos, mlxlink
from tests.tool_output import DISGUISES


def test_a_real_400g_link(samples):
    signal = parse_mlxlink((samples / "mlxlink/400g-dr4-counters.json").read_text())
    assert signal.ber == 0
    assert signal.raw_ber == 5e-10
    assert signal.minutes == 2718.1
    assert signal.serial == "S00XXX000000"
    assert signal.gauges[0] == Gauge("receive_power", [3.583, 3.253, 3.233, 2.658], low=-9.914, high=6.999)
    assert len(signal.gauges) == 5


@pytest.mark.parametrize(("symbol_ber", "expected"), [("15E-255", 0), ("2E-14", 2e-14), ("N/A", 3e-11)])
def test_infiniband_counts_what_is_left_after_retransmission(symbol_ber, expected):
    assert parse_mlxlink(mlxlink({EFFECTIVE_BER: "3E-11", SYMBOL_BER: symbol_ber})).ber == expected


@pytest.mark.parametrize("reading", ["N/A", "0 [0..0]", {"values": ["N/A"]}])
def test_a_copper_cable_has_no_gauges(reading):
    assert parse_mlxlink(mlxlink(module=dict.fromkeys(MODULE, reading))).gauges == []


@pytest.mark.parametrize("disguise", ["colour", "crlf", "bom"])
def test_a_terminals_marks_change_nothing(disguise):
    assert parse_mlxlink(DISGUISES[disguise](mlxlink())) == parse_mlxlink(mlxlink())
    assert parse_mlnx_qos(DISGUISES[disguise](mlnx_qos())) == parse_mlnx_qos(mlnx_qos())


def test_warnings_around_the_json_are_passed_over():
    assert parse_mlxlink(f"-W- old firmware\n{mlxlink()}\n-W- again") == parse_mlxlink(mlxlink())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"status": {"code": 1, "message": "Failed to open device"}}', "Failed to open device"),
        ("-E- Permission denied", "It begins: -E- Permission denied"),
        ('{"result": {"output": []}}', "no Physical Counters"),
        ("", "empty"),
    ],
)
def test_a_failure_of_mlxlink_gives_its_cause(text, cause):
    with pytest.raises(OutputError, match=cause):
        parse_mlxlink(text)


def test_mlnx_qos_and_dcb_agree():
    qos = parse_mlnx_qos(mlnx_qos(pfc=(3, 5)))
    assert qos.pfc == [3, 5]
    assert qos.priorities[26] == 3
    assert parse_dcb(pfc_text=dcb_pfc((3, 5)), app_text=dcb_app({dscp: dscp // 8 for dscp in range(64)})) == qos


def test_a_dscp_without_an_entry_gets_priority_0():
    qos = parse_dcb(pfc_text=dcb_pfc(), app_text=dcb_app({26: 3, 48: 7}))
    assert qos.priorities[25:28] == [0, 3, 0]


@pytest.mark.parametrize(("printed", "trust"), [("pcp", "pcp"), ("none", None)])
def test_without_trust_in_dscp_there_is_no_map(printed, trust):
    qos = parse_mlnx_qos(mlnx_qos(trust=printed))
    assert qos.trust == trust
    assert qos.priorities == []


def test_real_mlxlink_output_is_read_whole_or_refused(samples):
    signal = parse_mlxlink((samples / "mlxlink/400g-dr4-counters.json").read_text())
    assert (signal.unread, signal.verdict, signal.tool_version) == ([], None, "4.34.1-10")
    with pytest.raises(OutputError, match="no JSON"):
        parse_mlxlink((samples / "mlxlink/cx8-200g-module.txt").read_text())
