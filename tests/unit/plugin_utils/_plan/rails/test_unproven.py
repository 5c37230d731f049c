"""A TCP probe that is refused, dropped or impossible proves nothing about RDMA."""

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.network import ArpSettings
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._provision.nccl_content import planned_settings
from tests.fleet_simulation import World, make_fleet
from tests.simulation import Firewall, Hca, Nic, Simulation, address, hosts_of, infiniband, ring, roce, two_networks

FOUR = "mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1"
SILENCES = ["refuse", "drop", "no address"]


def silence(hosts, how):
    for host in hosts.values():
        if how == "no address":
            for rail in range(4):
                host.nics[f"rail{rail}"].address = None
        else:
            host.firewall = Firewall(how)
    return hosts


def rdma_settings(run):
    plans = run.plan.hosts.values()
    return [{name: value for name, value in planned_settings(plan).items() if "_IB_" in name} for plan in plans]


def warnings(run):
    return [finding.check for finding in run.findings("warn")]


@pytest.mark.parametrize("count", [2, 3, 20])
@pytest.mark.parametrize("how", SILENCES)
def test_silent_rails_are_left_to_nccl_and_measured(count, how):
    run = Simulation(silence(hosts_of(count, roce), how))
    assert (run.blamed(), warnings(run)) == ([], ["rdma_unproven"])
    assert rdma_settings(run) == [{}] * count
    assert run.interfaces == ["ens2"] * count
    assert ",".join(run.plan.hosts["gpu01"].rails) == FOUR
    world = World().verify(make_fleet(plan=run))
    assert world.findings("fail") == []
    assert len(world.findings("pass", "write_bandwidth")) == 4 * count


@pytest.mark.parametrize("how", SILENCES)
def test_perftest_decides_about_them(how):
    run = Simulation(silence(hosts_of(4, roce), how))
    world = World(ports={("gpu02", "mlx5_1:1"): None}).verify(make_fleet(plan=run))
    assert world.blamed() == {("gpu02", "mlx5_1:1")}


def dead_rails(*hosts):
    return {(host, port): None for host in hosts for port in FOUR.split(",")}


@pytest.mark.parametrize("count", [2, 5])
def test_routed_rails_without_addresses_leave_the_hosts_untested(count):
    run = Simulation(silence(hosts_of(count, roce), "no address"))
    world = World(ports=dead_rails(*run.plan.hosts)).verify(make_fleet(plan=run))
    (failure,) = world.findings("fail")
    assert (failure["check"], failure["fault_kind"]) == ("not_measured", None)
    assert "Verify from pods" in failure["remedy"]
    assert {entry["disposition"] for entry in world.report["hosts"].values()} == {"untested"}


def test_the_lack_of_addresses_excuses_neither_one_dead_host_nor_rails_that_have_them():
    run = Simulation(silence(hosts_of(4, roce), "no address"))
    assert World(ports=dead_rails("gpu02")).verify(make_fleet(plan=run)).blamed() == dead_rails("gpu02").keys()
    run = Simulation(silence(hosts_of(4, roce), "drop"))
    world = World(ports=dead_rails(*run.plan.hosts)).verify(make_fleet(plan=run))
    assert [each["check"] for each in world.findings("fail")] == ["write_bandwidth"]


@pytest.mark.parametrize("how", SILENCES)
@pytest.mark.parametrize("history", ["configured", "configured, choosing afresh", "named"])
def test_a_list_that_is_there_stays_and_named_ports_are_written(how, history):
    hosts = hosts_of(3, roce)
    if history != "named":
        Simulation(hosts).save()
    for host in hosts.values():
        host.options = {"rdma_ports": FOUR.split(",") * (history == "named"), "keep_earlier": "afresh" not in history}
    run = Simulation(silence(hosts, how))
    assert (run.blamed(), warnings(run)) == ([], ["rdma_unproven"])
    assert rdma_settings(run) == [{"NCCL_IB_HCA": f"={FOUR}"}] * 3


@pytest.mark.parametrize("how", SILENCES)
@pytest.mark.parametrize("scope", [{"left_out": ["gpu02", "gpu03"]}, {"partners": ["gpu02", "gpu03"]}])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_run_on_part_of_the_cluster_does_not_turn_rdma_off_either(how, scope, is_new):
    hosts = silence(hosts_of(3, roce), how)
    Simulation(hosts).save()
    if is_new:
        hosts["gpu01"].saved = None
    run = Simulation(hosts, **scope)
    assert run.blamed() == []
    assert run.plan.hosts["gpu01"].transport == "roce"
    assert not run.plan.hosts["gpu01"].disable_rdma
    if not is_new:
        assert run.hcas[0] == ""


def test_the_ports_are_written_once_tcp_proves_them():
    hosts = silence(hosts_of(3, roce), "drop")
    Simulation(hosts).save()
    for host in hosts.values():
        host.firewall = None
    assert Simulation(hosts).hcas == [FOUR] * 3


@pytest.mark.parametrize("how", SILENCES)
@pytest.mark.parametrize("gpus_have_switches", [True, False])
@pytest.mark.parametrize("netdev", ["ens2", "eno1"], ids=["storage", "front end"])
def test_a_port_that_answers_does_not_take_the_place_of_the_silent_rails(how, gpus_have_switches, netdev):
    hosts = silence(hosts_of(3, roce), how)
    for host in hosts.values():
        host.gpus = 4
        host.hcas["mlx5_9"] = Hca(15, rate=200, netdev=netdev)
        for hca in host.hcas.values():
            hca.place += 0 if gpus_have_switches else 8
    run = Simulation(hosts)
    assert rdma_settings(run) == [{}] * 3
    assert ",".join(rail.name for rail in run.plan.hosts["gpu01"].wiring.rails) == FOUR


@pytest.mark.parametrize("how", SILENCES)
@pytest.mark.parametrize("count", [2, 5])
def test_a_port_that_is_down_still_fails_its_host(how, count):
    hosts = silence(hosts_of(count, roce), how)
    hosts["gpu02"].hcas["mlx5_1"].state = "DOWN"
    run = Simulation(hosts)
    assert run.blamed() == [("rdma_port", "gpu02", "mlx5_1:1")]
    assert run.hcas == ["", None] + [""] * (count - 2)


@pytest.mark.parametrize("firewall", [None, Firewall()])
def test_a_host_without_the_addresses_that_its_like_have_fails(firewall):
    hosts = hosts_of(3, roce)
    silence({"gpu02": hosts["gpu02"]}, "no address")
    for host in hosts.values():
        host.firewall = firewall
    assert Simulation(hosts).blamed() == [("rdma_port", "gpu02", port) for port in FOUR.split(",")]


@pytest.mark.parametrize("verdict", ["refuse", "drop"])
@pytest.mark.parametrize("stateful", [True, False])
@pytest.mark.parametrize("walled", [["gpu02"], ["gpu02", "gpu03"]])
def test_a_firewall_on_some_hosts_fails_nobody(verdict, stateful, walled):
    hosts = hosts_of(5, roce)
    for name in walled:
        hosts[name].firewall = Firewall(verdict, stateful)
    run = Simulation(hosts)
    assert run.blamed() == []
    # A connection that the host makes itself proves the path both ways.
    assert run.hcas == ["" if name in walled and not stateful else FOUR for name in hosts]
    assert ("rdma_path" if stateful else "rdma_unproven") in warnings(run)


def test_a_host_whose_rails_get_no_arp_answer_has_no_firewall_to_blame():
    hosts = hosts_of(4, roce)
    for rail in range(4):
        hosts["gpu02"].nics[f"rail{rail}"].wire = "wrong vlan"
    assert Simulation(hosts).blamed() == [("rdma_port", "gpu02", port) for port in FOUR.split(",")]


@pytest.mark.parametrize("walled", [["gpu01"], ["gpu01", "gpu02", "gpu03"]])
def test_a_firewall_in_a_ring_cuts_no_cable(walled):
    hosts = ring(3)
    for name in walled:
        hosts[name].firewall = Firewall(stateful=False, interfaces="p")
    run = Simulation(hosts)
    assert run.blamed() == []
    assert rdma_settings(run) == [{}] * 3


def test_a_firewall_on_rails_in_one_subnet_is_not_taken_for_arp_flux():
    hosts = silence(hosts_of(3, roce), "refuse")
    for number, host in enumerate(hosts.values(), 1):
        host.arp = ArpSettings()
        host.nics |= {f"rail{rail}": Nic(f"10.10.{rail}.{number}/16", "lan", 400) for rail in range(4)}
    run = Simulation(hosts)
    assert (run.blamed(), warnings(run)) == ([], ["arp_flux", "rdma_unproven"])


def test_unaddressed_ethernet_ports_do_not_displace_infiniband():
    hosts = hosts_of(3, infiniband)
    for host in hosts.values():
        host.nics |= {f"spare{place}": Nic(None, "spare", 800) for place in range(4)}
        host.hcas |= {f"eth_{place}": Hca(place, rate=800, netdev=f"spare{place}", function=1) for place in range(4)}
    assert Simulation(hosts).hcas == [FOUR] * 3


def test_nccl_is_kept_off_a_slow_spare_card_without_an_address():
    hosts = hosts_of(2, two_networks)
    for host in hosts.values():
        host.nics["spare"] = Nic(None, "spare", 25)
        host.hcas["mlx5_0"] = Hca(9, rate=25, netdev="spare")
    assert rdma_settings(Simulation(hosts)) == [{"NCCL_IB_DISABLE": "1"}] * 2


def test_a_site_that_turned_rdma_off_keeps_its_tcp():
    hosts = silence(hosts_of(2, roce), "no address")
    for host in hosts.values():
        host.site_conf = "NCCL_IB_DISABLE=1\n"
    assert Simulation(hosts).plan.hosts["gpu01"].transport == "tcp"


def test_the_line_that_an_earlier_release_wrote_to_turn_rdma_off_goes():
    hosts = hosts_of(2, two_networks)
    Simulation(hosts).save()
    for number, host in enumerate(hosts.values(), 1):
        host.nics["rail0"] = Nic(address(10, number), "rail0", 400)
        host.hcas, host.firewall, host.our_conf = {"mlx5_0": Hca(0, netdev="rail0")}, Firewall(), "NCCL_IB_DISABLE=1\n"
    assert rdma_settings(Simulation(hosts)) == [{}] * 2


@pytest.mark.parametrize("death", ["wire", "state"])
@pytest.mark.parametrize(
    ("line", "is_named"),
    [("=mlx5_0,mlx5_2", True), ("mlx5_2:1:0", True), ("mlx5", False), ("^mlx5_1,mlx5_2", False), ("=mlx5_2:2", False)],
)
def test_a_rail_that_the_site_names_is_not_dropped_when_it_dies_everywhere(death, line, is_named):
    hosts = hosts_of(3, roce)
    for host in hosts.values():
        host.site_conf = f"NCCL_IB_HCA={line}\n"
        if death == "wire":
            host.nics["rail2"].wire = None
        else:
            host.hcas["mlx5_2"].state = "DOWN"
    run = Simulation(hosts)
    assert run.blamed() == [("rdma_port", None, None)] * is_named
    assert run.hcas == [None if is_named else "mlx5_0:1,mlx5_1:1,mlx5_3:1"] * 3
