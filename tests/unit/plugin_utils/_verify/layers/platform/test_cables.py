from dataclasses import replace

import pytest

from tests.fleet_simulation import World
from tests.layer_helpers import troubles
from tests.link_output import BIAS, EFFECTIVE_BER, RAW_BER, RX_POWER, TEMPERATURE
from tests.link_simulation import linked_fleet, signal, spoil

PORT = "mlx5_1:1"


def with_one_port(*, roce=False, **changes):
    fleet = linked_fleet(8, layers="platform", hosts_a_leaf=4, roce=roce)
    spoil(fleet, ["gpu03"], [PORT], **changes)
    return World().verify(fleet)


def test_healthy_links_pass_and_their_figures_are_in_the_report():
    world = with_one_port()
    assert troubles(world) == []
    assert {"bit_errors", "optics", "link_flaps"} <= {each["check"] for each in world.findings("pass")}
    assert world.report["hosts"]["gpu03"]["links"][PORT]["receive_power"] == [3.583, 3.253, 3.233, 2.658]


@pytest.mark.parametrize(
    ("counters", "status"),
    [
        ({EFFECTIVE_BER: "3E-12"}, "fail"),
        ({EFFECTIVE_BER: "1E-12"}, "warn"),
        ({EFFECTIVE_BER: "4E-15"}, "warn"),
        ({RAW_BER: "6E-5"}, "warn"),
    ],
)
def test_a_high_bit_error_rate_names_the_port_its_module_and_the_far_end(counters, status):
    world = with_one_port(signal=signal(counters=counters))
    assert troubles(world) == [(status, "bit_errors", "gpu03", PORT)]
    (finding,) = world.findings(status)
    assert "serial number SN0042" in finding["summary"]
    assert "port 3 of leaf0-1" in finding["remedy"]


@pytest.mark.parametrize(
    ("module", "status", "words"),
    [
        ({RX_POWER: "0.8,0.6,0.9,-14.2 [-11.1..4]"}, "fail", "received light is -14.2 dBm on lane 3, outside -11.1"),
        ({TEMPERATURE: "83 [-10..80]"}, "fail", "temperature is 83 C, outside -10 to 80"),
        ({BIAS: "500,260 [40..480]"}, "warn", "laser current is 500 mA on lane 0"),
    ],
)
def test_optics_are_held_to_their_own_range(module, status, words):
    world = with_one_port(signal=signal(module=module))
    assert troubles(world) == [(status, "optics", "gpu03", PORT)]
    assert words in world.findings(status)[0]["summary"]


@pytest.mark.parametrize(
    "changes",
    [
        {"signal": signal(module={RX_POWER: "2.1,2.5,-40,-40 [-6.9..5]"})},
        {"signal": signal(counters={EFFECTIVE_BER: "2E-17", RAW_BER: "2E-7"})},
        {"downs": 2},
        {"downs": 4, "roce": True},
        {"downs": 20, "uptime_seconds": 200 * 24 * 3600},
    ],
    ids=["unused lanes", "a few errors", "two flaps", "setting up Ethernet", "a long uptime"],
)
def test_what_is_no_fault(changes):
    assert troubles(with_one_port(**changes)) == []


@pytest.mark.parametrize(("roce", "downs"), [(False, 3), (True, 5)])
def test_flaps_since_boot_warn(roce, downs):
    world = with_one_port(roce=roce, downs=downs)
    assert troubles(world) == [("warn", "link_flaps", "gpu03", PORT)]
    assert f"{downs} times in the 2.0 hours since boot" in world.findings("warn")[0]["summary"]


def test_a_switch_that_was_restarted_is_one_finding_and_hides_no_other():
    fleet = linked_fleet(8, layers="platform", hosts_a_leaf=4)
    spoil(fleet, ["gpu05", "gpu06", "gpu07", "gpu08", "gpu01"], [PORT], downs=6)
    found = World().verify(fleet).findings("warn", "link_flaps")
    assert {(each["switch"], each["host"]) for each in found} == {("leaf1-1", None), (None, "gpu01")}


def test_a_warning_of_the_whole_fleet_is_one_finding_and_hides_no_failure():
    fleet = linked_fleet(8, layers="platform")
    spoil(fleet, fleet.names, signal=signal(counters={RAW_BER: "3E-5"}))
    spoil(fleet, ["gpu02"], [PORT], signal=signal(counters={EFFECTIVE_BER: "1E-9"}))
    world = World().verify(fleet)
    assert troubles(world) == [("fail", "bit_errors", "gpu02", PORT), ("warn", "bit_errors", None, None)]


def test_the_members_of_a_bond_that_mlxlink_does_not_read_are_not_covered():
    fleet = linked_fleet(layers="platform")
    rails = fleet.hosts["gpu02"].rails_by_name
    rails[PORT] = replace(rails[PORT], bond=True)
    assert World().verify(fleet).report["not_covered"] == ["bit errors and optics on the other members of 1 bond"]


def test_the_report_says_what_was_not_read():
    assert "not read on 1 port." in with_one_port(signal=None).findings("skipped", "bit_errors")[0]["summary"]
    (finding,) = with_one_port(signal=None, signal_error="Failed to open device").findings("fail")
    assert "gpu03 mlx5_1:1" in finding["summary"]
    assert "Failed to open device" in finding["summary"]


@pytest.mark.parametrize(
    ("verdict", "raw_ber", "statuses"),
    [
        ("Bad signal integrity.", "3E-7", ["fail"]),
        ("Bad signal integrity.", "3E-8", []),
        ("No issue was observed", "3E-7", []),
        ("The cable is of a kind that nobody has seen", "5E-10", ["warn"]),
    ],
)
def test_mlxlinks_own_verdict_counts(verdict, raw_ber, statuses):
    world = with_one_port(signal=signal(counters={RAW_BER: raw_ber}, verdict=verdict))
    assert troubles(world) == [(status, "bit_errors", "gpu03", PORT) for status in statuses]
