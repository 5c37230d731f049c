"""Who is blamed, on simulated fabrics."""

import itertools
import random

import pytest

from tests import simulation
from tests.fleet_simulation import World, ib_host, make_fleet

NOBODY = {(None, None)}


def port(number, rail=0):
    return f"gpu{number:02}", f"mlx5_{rail}:1"


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 20))])
@pytest.mark.slow
def test_512_hosts_every_planted_port_fails_and_no_good_one(seed):
    chance, fleet = random.Random(seed), make_fleet(512, 8, 8)
    ports = [(name, rail.name) for name, host in fleet.hosts.items() for rail in host.rails]
    count = [204, 1, 2, 3][seed] if seed < 4 else chance.randint(50, 204)
    shares = (chance.choice([0.85, 0.85, chance.uniform(0.05, 0.85), None]) for _ in range(count))
    planted = dict(zip(chance.sample(ports, count), shares))
    world = World(seed, noise=0.02, ports=planted).verify(fleet)
    assert world.blamed() == set(planted)
    # No switch is known here. With a topology the aim is 14.
    assert world.session.rounds <= 16


@pytest.mark.parametrize(("share", "is_followed_up"), [(0.91, False), (0.8, True)])
def test_a_single_dip_is_followed_up_unless_it_is_narrow(share, is_followed_up):
    def path(source, _target, _flows, round_number):
        return share if (source, round_number) == (port(5, 0), 1) else 1

    fleet = make_fleet(64, 2, 2)
    world = World(path=path).verify(fleet)
    assert (world.session.rounds > World().verify(fleet).session.rounds) is is_followed_up
    assert len(world.findings("warn", "congestion")) == 1


@pytest.mark.parametrize("size", range(2, 10))
def test_a_healthy_cluster_measures_every_port_both_ways_in_few_rounds(size):
    world = World().verify(make_fleet(size))
    assert world.report["verdict"] == "pass"
    assert world.findings("warn") == []
    # From eight hosts on, two more rounds load the uplinks.
    assert world.session.rounds <= (3 if size < 8 else 5)
    ports = {port(number, rail) for number in range(1, size + 1) for rail in (0, 1)}
    for test, end in itertools.product(("write_bandwidth", "write_latency"), ("from", "to")):
        assert {
            (each[end], each[f"{end}_device"]) for each in world.report["measurements"] if each["test"] == test
        } == ports
    assert "90 % of the port's 400 Gb/s" in world.findings("pass", "write_bandwidth")[0]["basis"]


@pytest.mark.parametrize("size", [4, 5, 6, 7])
def test_any_ports_of_a_rail_can_be_bad_while_two_are_good(size):
    for count in range(1, size - 1):
        for numbers in itertools.combinations(range(1, size + 1), count):
            planted = dict.fromkeys(map(port, numbers), 0.5)
            findings = World(ports=planted).verify(make_fleet(size, rails=1)).findings("fail")
            named = {host for each in findings for host in ([each["host"]] if each["host"] else each["hosts"])}
            assert named == {host for host, _ in planted}, numbers


def test_two_suspects_take_few_rounds_and_are_judged_by_the_median():
    world = World(ports={port(3): 0.5, port(4): 0.6}).verify(make_fleet(8))
    assert (world.blamed(), world.session.rounds) == ({port(3), port(4)}, 6)
    finding = world.findings("fail")[0]
    assert (finding["measured"], finding["limit"], len(finding["commands"])) == (196, 360, 2)


def test_one_direction_is_enough_to_fail():
    assert World(sending={port(2): 0.5}).verify(make_fleet(5)).blamed() == {port(2)}


def test_a_hang_costs_one_deadline_in_each_of_a_few_rounds():
    world = World(ports={port(2): None}).verify(make_fleet(16))
    hung = [
        number
        for number, jobs in world.turns
        for job in jobs
        if "gpu02" in (job.client.host, job.server.host) and job.client.arguments[1] == "mlx5_0"
    ]
    assert (world.blamed(), len(hung), len(set(hung))) == ({port(2)}, 4, 4)
    assert "timed out" in world.findings("fail")[0]["summary"]


@pytest.mark.parametrize("size", [3, 6, 200])
def test_a_uniformly_slow_fleet_is_one_finding(size):
    world = World(healthy=200).verify(make_fleet(size))
    (finding,) = world.findings("fail")
    assert (world.blamed(), finding["summary"][:15], len(finding["hosts"])) == (NOBODY, "The whole fleet", size)
    assert world.session.rounds <= 12


def test_a_rail_that_is_slow_everywhere_is_one_finding():
    (finding,) = World(path=lambda one, *_: 0.5 if "mlx5_1" in one[1] else 1).verify(make_fleet(6)).findings("fail")
    assert (finding["host"], "On every host, mlx5_1:1" in finding["summary"]) == (None, True)


def test_two_hosts_are_inconclusive_unless_another_rail_can_tell():
    (finding,) = World(ports={port(1): 0.5}).verify(make_fleet(2, rails=1)).findings("fail")
    assert (finding["host"], finding["summary"][:12]) == (None, "Inconclusive")
    assert World(ports={port(1): 0.5}).verify(make_fleet(2)).blamed() == {port(1)}


def test_a_bad_path_names_both_ends_and_blames_neither():
    world = World(path=lambda *ends: 0.4 if {port(2), port(5)} <= set(ends) else 1).verify(
        make_fleet(6, all_pairs=True)
    )
    (finding,) = world.findings("fail")
    assert (finding["host"], finding["hosts"], "The path between" in finding["summary"]) == (
        None,
        ["gpu02", "gpu05"],
        True,
    )
    assert world.report["coverage"]["layers"]["fabric"]["pairs"] == 2 * 15


def test_a_port_that_goes_bad_in_mid_run_is_not_taken_for_a_path():
    world = World(path=lambda one, other, _, number: 0.4 if port(3) in (one, other) and number > 1 else 1)
    assert world.verify(make_fleet(8)).blamed() == {port(3)}


@pytest.mark.parametrize("size", [2, 4, 7])
def test_slow_only_under_load_is_congestion_and_names_no_port(size):
    world = World(path=lambda _, __, flows, ___: 0.5 if flows > 1 else 1).verify(make_fleet(size))
    assert [(each["check"], each["host"], each["device"]) for each in world.findings("fail")] == [
        ("congestion", None, None)
    ]


def test_one_dip_that_does_not_come_again_only_warns():
    world = World(path=lambda one, _, __, number: 0.5 if (one, number) == (port(1), 1) else 1).verify(make_fleet(8))
    assert (world.blamed(), world.blamed("warn"), len(world.findings("warn", "congestion"))) == (set(), NOBODY, 1)


def test_congestion_too_wide_to_clear_every_port_does_not_pass_or_blame():
    world = World(path=lambda _, __, flows, ___: 0.5 if flows > 1 else 1).verify(make_fleet(64))
    assert (world.blamed(), world.report["verdict"]) == (NOBODY, "fail")
    assert "load slows them" in world.findings("fail")[0]["summary"]


def test_a_weak_uplink_does_not_convict_the_hosts_under_it():
    def path(one, other, flows, _):
        return 0.5 if flows > 2 and (int(one[0][3:]) <= 16) != (int(other[0][3:]) <= 16) else 1

    world = World(path=path).verify(make_fleet(64))
    (finding,) = world.findings("fail")
    assert finding["host"] is None
    assert finding["hosts"] == [f"gpu{number:02}" for number in range(1, 17)]
    assert {entry["disposition"] for entry in world.report["hosts"].values()} == {"ok"}


def test_a_bad_port_is_still_found_in_congestion():
    world = World(ports={port(2): 0.3}, path=lambda _, __, flows, ___: 0.5 if flows > 1 else 1)
    assert world.verify(make_fleet(4)).blamed() == {port(2), *NOBODY}


def test_a_port_that_meets_its_limit_but_lags_its_like_warns():
    world = World(ports={port(4): 0.93}).verify(make_fleet(8))
    assert (world.report["verdict"], world.blamed("warn")) == ("pass", {port(4)})
    assert {
        each["value"]
        for each in world.report["results"]
        if each["test"] == "write_bandwidth" and each["host"] != "gpu04"
    } == {392}


def test_latency_warns_over_the_default_and_fails_over_the_users_limit():
    world = World(latency={port(3): 7.0})
    assert (world.verify(make_fleet(5)).blamed(), world.blamed("warn")) == (set(), {port(3)})
    assert world.verify(make_fleet(5, latency_max_us="6")).blamed() == {port(3)}
    assert world.verify(make_fleet(5, latency_max_us=8)).findings("warn") == []


def test_a_path_that_carries_nothing_fails_though_perftest_does_not():
    (finding,) = World(ports={port(2): 0}).verify(make_fleet(4)).findings("fail")
    assert (finding["host"], "no data arrived" in finding["summary"]) == ("gpu02", True)


def test_a_figure_that_the_port_cannot_carry_fails():
    assert "did not cross the link" in World(healthy=780).verify(make_fleet(3)).findings("fail")[0]["summary"]


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_host_that_is_lost_fails_alone(number):
    world = World(ports={port(5): 0.5}, lost_in_round={"gpu02": number}).verify(make_fleet(6))
    assert world.blamed() == {("gpu02", None), port(5)}
    assert [host for host, entry in world.report["hosts"].items() if entry["status"] != "pass"] == ["gpu02", "gpu05"]


def test_the_partner_of_the_only_other_host_is_unverified_and_not_blamed():
    fleet = make_fleet(2)
    del fleet.hosts["gpu02"].tools["ib_write_bw"]
    world = World().verify(fleet)
    assert (world.blamed(), [entry["status"] for entry in world.report["hosts"].values()]) == (
        {("gpu02", None)},
        ["unverified", "fail"],
    )


def changed(size, change):
    hosts = simulation.hosts_of(size, ib_host(2, 2))
    change(hosts)
    return make_fleet(plan=simulation.Simulation(hosts))


def test_a_link_that_trained_low_is_held_to_the_rate_of_its_like():
    fleet = changed(4, lambda hosts: setattr(hosts["gpu02"].hcas["mlx5_0"], "rate", 200))
    world = World(ports={port(2): 0.5}).verify(fleet)
    assert (world.blamed(), world.findings("fail", "write_bandwidth")[0]["limit"]) == ({port(2)}, 360)


def test_an_older_adapter_is_held_to_its_own_rate_and_lowers_no_partner():
    fleet = changed(4, lambda hosts: hosts["gpu02"].hcas.update(mlx5_0=simulation.Hca(0, 200, model="0x101b")))
    assert World(ports={port(2): 0.5}).verify(fleet).blamed() == set()
    assert World(ports={port(2): 0.5, port(3): 0.6}).verify(fleet).blamed() == {port(3)}


def test_a_dead_port_fails_and_its_hosts_other_rail_is_still_measured():
    world = World().verify(changed(4, lambda hosts: setattr(hosts["gpu02"].hcas["mlx5_0"], "state", "DOWN")))
    assert world.blamed() == {port(2)}
    assert port(2, 1) in {(each["host"], each["device"]) for each in world.findings("pass", "write_bandwidth")}


def test_ports_that_are_all_down_never_fall_back_to_tcp():
    def unplug(hosts):
        for hca in (hca for host in hosts.values() for hca in host.hcas.values()):
            hca.state = "DOWN"

    world = World().verify(changed(3, unplug))
    (finding,) = world.findings("fail")
    assert finding["hosts"] == ["gpu01", "gpu02", "gpu03"]
    assert {entry["disposition"] for entry in world.report["hosts"].values()} == {"suspect"}
    assert world.turns == []
    assert world.report["failing_layer"] == "fabric"


def test_the_smaller_of_two_clusters_in_one_inventory_is_untested():
    hosts = simulation.hosts_of(5, lambda number: ib_host(4)(number) if number <= 3 else simulation.roce(number))
    fleet = make_fleet(plan=simulation.Simulation(hosts), layers="platform,fabric")
    # A host without a plan gets no agent.
    for host in fleet.hosts.values():
        host.port = host.port if host.plan.ready else None
    world = World().verify(fleet)
    assert [each["check"] for each in world.findings("fail")] == ["several_clusters"]
    assert [entry["disposition"] for entry in world.report["hosts"].values()] == ["ok"] * 3 + ["untested"] * 2


def test_ports_under_one_root_port_take_turns():
    fleet = make_fleet(4)
    for host in fleet.hosts.values():
        first, second = host.rdma.ports
        host.ports[second.name] = type(second)(**vars(second) | {"pci": first.pci})
    for _, jobs in World().verify(fleet).turns:
        busy = [command.host for job in jobs for command in (job.client, job.server)]
        assert len(busy) == len(set(busy)) == 4


def leaf(end, size):
    return (int(end[0][3:]) - 1) // size


@pytest.mark.parametrize("all_pairs", [False, True])
@pytest.mark.parametrize("share", [0.3, None])
@pytest.mark.parametrize("size", [15, 16])
def test_a_slow_or_dead_spine_is_blamed_on_no_port(size, share, all_pairs):
    world = World(path=lambda one, other, *_: share if leaf(one, 8) != leaf(other, 8) else 1)
    assert world.verify(make_fleet(size, rails=1, all_pairs=all_pairs)).blamed() == NOBODY


def test_congestion_neither_hides_a_bad_path_nor_adds_to_a_bad_port():
    def crowded(one, other, flows, _):
        return 0.8 if leaf(one, 4) != leaf(other, 4) and flows > 1 else 1

    def broken(one, other, *rest):
        return 0.3 if (leaf(one, 4) == 1) != (leaf(other, 4) == 1) else crowded(one, other, *rest)

    (finding,) = World(path=broken).verify(make_fleet(16, rails=1)).findings("fail")
    assert finding["hosts"] == ["gpu05", "gpu06", "gpu07", "gpu08"]
    for number in range(1, 17):
        world = World(path=crowded, ports={port(number): 0.3}).verify(make_fleet(16, rails=1))
        assert world.blamed() - NOBODY == {port(number)}


@pytest.mark.parametrize("fast", [(1,), (1, 3), (2, 5, 8)])
def test_fast_adapters_are_not_convicted_by_slower_partners(fast):
    slow = [number for number in range(1, 9) if number not in fast]

    def downgrade(hosts):
        for number in slow:
            hosts[f"gpu{number:02}"].hcas["mlx5_0"] = simulation.Hca(0, 200, model="0x101b")

    fleet = changed(8, downgrade)
    fleet.findings.clear()
    assert World(ports=dict.fromkeys(map(port, slow), 0.5)).verify(fleet).blamed() == set()


def test_a_port_that_gets_more_of_a_weak_uplink_than_its_neighbours_is_named_with_them():
    shares = {"gpu02": 0.22, "gpu08": 0.25, "gpu12": 0.45, "gpu16": 0.28}

    def path(one, other, flows, _):
        under_it = [shares[host] for host, _ in (one, other) if host in shares]
        return under_it[0] if len(under_it) == 1 and flows > 8 else 1

    (finding,) = World(path=path).verify(make_fleet(16, rails=1)).findings("fail")
    assert finding["hosts"] == list(shares)


@pytest.mark.parametrize("seed", range(8))
def test_ports_that_now_and_then_get_a_weak_uplink_to_themselves_do_not_hide_each_other(seed):
    chance = random.Random(seed)
    under_it = sorted(port(number)[0] for number in chance.sample(range(1, 17), 4))
    lucky = {number: under_it[number % 4] for number in range(20)}

    def path(one, other, flows, number):
        ends = {one[0], other[0]}.intersection(under_it)
        if len(ends) != 1 or flows <= 8:
            return 1
        return 0.95 if lucky[number] in ends else chance.uniform(0.05, 0.45)

    (finding,) = World(path=path).verify(make_fleet(16, rails=1)).findings("fail")
    assert finding["hosts"] == under_it
