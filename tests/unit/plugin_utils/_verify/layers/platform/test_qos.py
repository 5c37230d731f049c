import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.links import Qos
from tests.fleet_simulation import World
from tests.layer_helpers import see, troubles
from tests.link_simulation import linked_fleet, qos, spoil

PORT = "mlx5_1:1"
AFTER_A_REBOOT = qos(trust="pcp", pfc=())


def roce_fleet(size=8, **options):
    return linked_fleet(size, roce=True, layers="platform", **options)


def everywhere(own, **options):
    fleet = roce_fleet(4, **options)
    spoil(fleet, fleet.names, qos=own)
    return World().verify(fleet)


@pytest.mark.parametrize(
    ("own", "options"),
    [
        (qos(), {}),
        (qos(), {"settings": "NCCL_IB_TC=0x6a"}),
        (qos(), {"settings": "", "job_environment": {"NCCL_IB_TC": 104}}),
        (qos(forced_class=106), {"settings": "NCCL_IB_TC=0"}),
        (qos(trust="pcp"), {"settings": "NCCL_IB_SL=3"}),
        (qos(pfc=()), {"settings": ""}),
        (qos(pfc=(), ecn=None), {"settings": ""}),
    ],
    ids=["lossless", "hexadecimal", "in the job", "forced", "by service level", "ECN alone", "ECN unknown"],
)
def test_sound_setups_pass(own, options):
    world = everywhere(own, **options)
    assert troubles(world) == []
    assert world.findings("pass", "roce_qos")


@pytest.mark.parametrize(
    ("own", "settings", "remedy"),
    [
        (qos(), "", "NCCL_IB_TC: 106 "),
        (qos(), "NCCL_IB_TC=24", "NCCL_IB_TC: 98 "),
        (qos(pfc=(5,)), "NCCL_IB_TC=106", "NCCL_IB_TC: 162 "),
        (qos(forced_class=0), "NCCL_IB_TC=106", "Write 106 to tc/1/traffic_class"),
        (qos(trust="pcp"), "NCCL_IB_TC=106", "NCCL_IB_SL to 3"),
        (qos(pfc=(), ecn=[]), "NCCL_IB_TC=106", "Turn on PFC or ECN"),
    ],
    ids=["unset", "a DSCP for the class", "another priority", "forced", "DSCP not trusted", "no control"],
)
def test_a_class_that_misses_the_lossless_priority_is_one_warning(own, settings, remedy):
    world = everywhere(own, settings=settings)
    assert troubles(world) == [("warn", "traffic_class", None, None)]
    assert remedy in world.findings("warn")[0]["remedy"]


def test_a_port_without_pfc_among_lossless_ones_fails():
    fleet = roce_fleet()
    spoil(fleet, ["gpu03"], [PORT], qos=qos(pfc=()))
    world = World().verify(fleet)
    assert troubles(world) == [("fail", "roce_qos", "gpu03", PORT)]
    assert world.findings("fail")[0]["summary"] == "NCCL's packets get PFC off here, but PFC on on gpu01 mlx5_0:1."


def test_a_host_that_lost_its_settings_is_one_finding():
    fleet = roce_fleet()
    spoil(fleet, ["gpu03"], qos=AFTER_A_REBOOT)
    world = World().verify(fleet)
    assert troubles(world) == [("fail", "roce_qos", "gpu03", None)]
    assert "trust in PCP, priority 0, PFC off" in world.findings("fail")[0]["summary"]


def test_a_host_whose_nccl_conf_lacks_the_class_fails():
    fleet = roce_fleet()
    host = fleet.hosts["gpu05"]
    see(host, nccl_conf=host.seen.nccl_conf.replace("NCCL_IB_TC=106", ""))
    assert troubles(World().verify(fleet)) == [("fail", "roce_qos", "gpu05", None)]


def test_a_majority_without_pfc_is_not_the_spec():
    fleet = roce_fleet()
    spoil(fleet, fleet.names[:6], qos=AFTER_A_REBOOT)
    world = World().verify(fleet)
    assert troubles(world) == [("warn", "roce_qos", None, None)]
    assert world.findings("warn")[0]["hosts"] == fleet.names[:6]


def test_a_switch_that_hands_out_no_pfc_is_blamed_and_not_its_hosts():
    fleet = roce_fleet(hosts_a_leaf=4)
    spoil(fleet, fleet.names[4:], [PORT], qos=qos(pfc=()))
    world = World().verify(fleet)
    assert [each["switch"] for each in world.findings("fail")] == ["leaf1-1"]
    assert {entry["disposition"] for entry in world.report["hosts"].values()} == {"ok"}


@pytest.mark.parametrize("own", [qos(ecn=[0]), qos(forced_class=98)], ids=["ECN", "DSCP"])
def test_a_difference_that_keeps_pfc_warns(own):
    fleet = roce_fleet()
    spoil(fleet, ["gpu01"], [PORT], qos=own)
    assert troubles(World().verify(fleet)) == [("warn", "roce_qos", "gpu01", PORT)]


def test_what_cannot_be_read_is_said_and_not_compared():
    fleet = roce_fleet()
    spoil(fleet, ["gpu01"], qos=Qos(error="dcb is not installed", lacks_tool=True))
    world = World().verify(fleet)
    assert troubles(world) == []
    assert world.findings("skipped", "roce_qos")[0]["summary"] == "PFC was not read on 2 ports: dcb is not installed"
    assert world.findings("pass", "roce_qos")[0]["summary"].startswith("On 14 ports")
