"""Who is blamed where others use the fabric, where parts come and go, and where the topology is wrong."""

import random
from dataclasses import replace

import pytest

from tests.fat_tree import faults, switches
from tests.fat_tree.cluster import fleet_on, verify
from tests.fat_tree.tree import Conditions, Shape, Tree
from tests.fleet_simulation import World

SIXTY_FOUR = Shape(hosts=64, rails=1, leaf_ports=8, uplinks=8, spines=4)
FIXED = Shape(hosts=96, rails=1, leaf_ports=16, uplinks=16, spines=8, routing="static")
either_tool = pytest.mark.parametrize("cpus", [112, 1], ids=["with latency", "bandwidth alone"])


def faulty(world):
    return {host for host, entry in world.report["hosts"].items() if entry["disposition"] == "faulty"}


@either_tool
@pytest.mark.parametrize("is_slow", [False, True], ids=["uplinks down", "slow leaf"])
def test_a_rack_that_is_not_declared_is_tested_too(is_slow, cpus):
    tree = Tree(SIXTY_FOUR, seed=1)
    fault = faults.slow_leaf(tree, 7, 0.5) if is_slow else faults.weak_uplinks(tree, 7, list(range(6)), 0)
    world = verify(tree, "partial", cpus=cpus)
    (finding,) = world.findings("fail")
    assert (set(finding["hosts"]), finding["switch"], faulty(world)) == (fault.hosts, None, set())


@pytest.mark.parametrize("routing", ["static", "adaptive"])
def test_a_host_that_has_moved_has_its_declaration_named(routing):
    tree = Tree(replace(SIXTY_FOUR, rails=2, uplinks=4, routing=routing), seed=2)
    world = verify(tree, "stale", oversubscription=2)
    (finding,) = world.findings("warn", "cabling")
    really_on = tree.leaf_names[tree.leaf_of[tree.ports.index((finding["host"], "mlx5_0"))]]
    assert finding["host"] == switches.moved_host(tree)
    assert really_on in finding["summary"].partition("latency shows")[2]
    assert world.findings("fail") == []


@pytest.mark.parametrize("seed", range(3))
def test_a_slurm_switch_over_several_leaves_fails_nothing(seed):
    world = verify(Tree(replace(SIXTY_FOUR, uplinks=4, routing="static"), seed), "coarse", seed=seed)
    assert world.findings("fail") + world.findings("warn", "cabling") == []


@pytest.mark.parametrize("in_bursts", [False, True])
@pytest.mark.parametrize("size", [4, 7])
def test_tenants_on_the_uplinks_convict_no_host_that_is_on_another_leaf(size, in_bursts):
    conditions = Conditions(uplinks_taken=(0.05, 0.4), in_bursts=in_bursts)
    for seed in range(5):
        tree = Tree(replace(SIXTY_FOUR, routing="static"), seed, conditions, [*range(size - 1), 20])
        world = verify(tree, "none", seed=seed)
        assert faulty(world) == set()
        assert all("other traffic" in each["summary"] for each in world.findings("fail"))


@pytest.mark.parametrize("cpus", [112, 1], ids=["with latency", "a claim"])
@pytest.mark.parametrize("leaf_ports", [3, 4, 8])
def test_a_slow_port_on_a_declared_leaf_is_faulty(leaf_ports, cpus):
    for seed in range(4):
        tree = Tree(Shape(hosts=24, rails=1, leaf_ports=leaf_ports, uplinks=leaf_ports, spines=1), seed)
        fault = faults.slow_port(tree, 5 * seed, 0.3)
        world = verify(tree, "built", seed=seed, cpus=cpus)
        assert (faulty(world), len(world.findings("fail"))) == (fault.hosts, 1)


@pytest.mark.parametrize("seed", range(4))
def test_ports_that_pass_alone_under_an_unknown_weak_switch_are_left_to_the_load(seed):
    tree = Tree(Shape(hosts=24, rails=1, leaf_ports=4, uplinks=4, spines=1, routing="adaptive"), seed)
    fault = faults.weak_uplinks(tree, 2, [0, 1, 2], 0)
    world = verify(tree, "none", seed=seed, cpus=1)
    (finding,) = world.findings("fail")
    assert (set(finding["hosts"]), faulty(world)) == (fault.hosts, set())
    assert sum("retesting" in line for line in world.said) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_among_tenants_a_port_alone_on_its_leaf_fails_if_its_hosts_other_ports_pass(seed):
    conditions = Conditions(disturbed=0.15)
    tree = Tree(replace(SIXTY_FOUR, rails=4), seed, conditions, [0, 8, 16, 24, 32])
    assert verify(tree, "built", seed=seed, shared_fabric=True).findings("fail") == []
    fault = faults.slow_port(tree, 16 * 4 + 1, 0.5)
    world = verify(tree, "built", seed=seed, shared_fabric=True)
    (finding,) = world.findings("fail")
    assert (set(finding["hosts"]), finding["disposition"]) == (fault.hosts, "suspect")


@either_tool
@pytest.mark.parametrize("disturbed", [0.15, 0.3])
def test_flows_that_are_often_disturbed_convict_no_host_and_hide_no_slow_port(disturbed, cpus):
    for seed in range(10):
        tree = Tree(replace(SIXTY_FOUR, hosts=8), seed, Conditions(disturbed=disturbed))
        assert verify(tree, "none", seed=seed, cpus=cpus).findings("fail") == []
        fault = faults.slow_port(tree, 3, 0.5)
        assert faulty(verify(tree, "none", seed=seed, cpus=cpus)) == fault.hosts


@pytest.mark.parametrize("known", ["built", "answering", "none"])
def test_an_allocation_among_sending_tenants_passes(known):
    for seed in range(4):
        places = random.Random(seed).sample(range(256), 32)
        tree = Tree(replace(FIXED, hosts=256), seed, Conditions(tenants_sending=0.1), places)
        assert verify(tree, known, seed=seed).findings("fail") == []


def test_a_fifth_of_the_flows_at_half_speed_inside_the_leaves_is_congestion():
    for seed in range(3):
        tree = Tree(SIXTY_FOUR, seed, Conditions(disturbed=0.2, left_when_disturbed=(0.5, 0.5)))
        world = verify(tree, "built", seed=seed)
        assert (world.findings("fail"), bool(world.findings("warn", "congestion"))) == ([], True)


def test_a_rail_that_halves_under_load_inside_its_leaves_is_congestion():
    tree = Tree(replace(SIXTY_FOUR, hosts=16, rails=2), seed=1)
    world = World(path=lambda one, _, flows, __: 0.5 if flows > 1 and "mlx5_1" in one[1] else 1)
    world.verify(fleet_on(tree, "built"))
    assert (bool(world.findings("fail", "congestion")), faulty(world)) == (True, set())


@pytest.mark.parametrize("known", ["built", "answering", "none"])
def test_one_uplink_of_sixteen_that_is_down_names_its_leaf(known):
    tree = Tree(FIXED, seed=3)
    fault = faults.weak_uplink(tree, 2, 5, 0)
    (finding,) = verify(tree, known, oversubscription=1).findings("fail")
    assert set(finding["hosts"]) == fault.hosts
    assert (f"400 of 800 Gb/s to {fault.far_end}" in finding["summary"]) is (known == "answering")


def test_routes_name_the_uplink_that_is_weak_at_its_full_rate():
    tree = Tree(FIXED, seed=4)
    fault = faults.weak_uplink(tree, 2, 5, 0.6)
    (finding,) = verify(tree, "answering").findings("fail")
    assert f"took {fault.switch} port {fault.socket} to {fault.far_end}." in finding["summary"]


@pytest.mark.parametrize("declared", [None, 1])
@pytest.mark.parametrize("racks_in_group", [None, 3])
def test_routes_name_a_weak_spine(racks_in_group, declared):
    tree = Tree(replace(FIXED, racks_in_group=racks_in_group), seed=5)
    fault = faults.weak_spine(tree, 0, 3, 0.6)
    world = verify(tree, "answering", oversubscription=declared)
    assert [each["switch"] for each in world.findings("fail")] == [fault.switch]


def test_tables_that_adaptive_routing_ignores_name_no_spine():
    tree = Tree(replace(FIXED, routing="adaptive", spines=2), seed=6)
    faults.weak_spine(tree, 0, 1, 0.3)
    world = verify(tree, "answering", oversubscription=1)
    assert [each["switch"] for each in world.findings("fail")] == [None]


def test_counters_tell_a_busy_uplink_from_a_weak_one():
    tree = Tree(FIXED, 7, Conditions(uplinks_taken=(0.3, 0.3)))
    assert verify(tree, "built", oversubscription=1).report["verdict"] == "fail"
    world = verify(tree, "answering", oversubscription=1)
    assert world.findings("fail") == []
    assert any("While we sent nothing" in each["summary"] for each in world.findings("warn", "congestion"))


def test_a_shared_fabric_is_not_saturated_and_a_leaf_that_says_it_lacks_uplinks_still_warns():
    tree = Tree(FIXED, seed=8)
    fault = faults.weak_uplink(tree, 1, 0, 0)
    world = verify(tree, "answering", shared_fabric=True)
    assert "uplinks" not in {each["test"] for each in world.report["measurements"]}
    assert [each["switch"] for each in world.findings("warn", "uplinks")] == [fault.switch]


@pytest.mark.parametrize(("hosts", "known"), [(8, "none"), (32, "built")])
def test_a_port_that_is_slow_in_one_run_of_three_is_mostly_named_as_intermittent(hosts, known):
    named = 0
    for seed in range(20):
        tree = Tree(replace(SIXTY_FOUR, hosts=hosts), seed)
        fault = faults.intermittent_port(tree, 3, 0.5)
        world = verify(tree, known, seed=seed)
        troubles = world.findings("fail") + world.findings("warn")
        named += {each["host"] for each in troubles if "intermittent" in each["summary"]} == fault.hosts
        assert faulty(world) <= fault.hosts
    assert named >= 15
