"""The layer `nccl`, on simulated hosts."""

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._agent.answers import PARSERS, plain
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import Output
from tests.fleet_simulation import World, make_fleet
from tests.layer_helpers import named, relink


def test_a_host_that_slows_every_pair_is_blamed_and_the_rest_run_without_it():
    world = World(collective=lambda hosts: 0.5 if "gpu03" in hosts and len(hosts) > 1 else 1).verify(
        make_fleet(6, layers="nccl")
    )
    assert named(world) == [("nccl", "nccl_pairs", "gpu03", None)]
    assert "On 5 hosts" in world.findings("pass", "nccl_cluster")[0]["summary"]


@pytest.mark.parametrize(("size", "number"), [(4, 1), (5, 5), (6, 2), (16, 11), (45, 23)])
def test_a_whole_that_is_slow_while_its_pairs_are_not_is_narrowed_down(size, number):
    culprit = f"gpu{number:02}"
    world = World(collective=lambda hosts: 0.5 if culprit in hosts and len(hosts) > 2 else 1)
    assert named(world.verify(make_fleet(size, layers="nccl"))) == [("nccl", "nccl_cluster", culprit, None)]
    assert f"without {culprit}" in world.findings("pass", "nccl_cluster")[0]["summary"]


def test_a_whole_that_is_slow_only_at_full_size_blames_no_host():
    world = World(collective=lambda hosts: 0.5 if len(hosts) > 8 else 1).verify(make_fleet(16, layers="nccl"))
    assert named(world) == [("nccl", "nccl_cluster", None, None)]


def test_collectives_that_are_slow_across_two_leaves_leave_every_host_ok():
    first_leaf = {"gpu01", "gpu02", "gpu03", "gpu04"}

    def share(hosts):
        crosses = 0 < len(first_leaf.intersection(hosts)) < len(hosts)
        return 0.5 if crosses and len(hosts) > 2 else 1

    world = World(collective=share).verify(make_fleet(7, layers="nccl"))
    assert named(world) == [("nccl", "nccl_cluster", None, None)]
    assert {entry["disposition"] for entry in world.report["hosts"].values()} == {"ok"}


def test_a_host_that_is_lost_during_narrowing_casts_no_blame_on_its_group():
    world = World(collective=lambda hosts: 0.5 if len(hosts) > 8 else 1).verify(make_fleet(9, layers="nccl"))
    first_narrowing = next(n for n, line in enumerate(world.said) if "narrowing" in line)
    world = World(collective=world.collective, lost_in_round={"gpu04": first_narrowing})
    assert named(world.verify(make_fleet(9, layers="nccl"))) == [("nccl", "host_reachable", "gpu04", None)]


def test_d02_pairs_run_in_a_ring_and_cannot_beat_the_wire():
    world = World(collective=lambda hosts: 2 if len(hosts) == 2 else 1).verify(make_fleet(3, layers="nccl"))
    (finding,) = world.findings("fail")
    assert "did not cross the network" in finding["summary"]
    assert "NCCL_ALGO=Ring" in finding["commands"][0]


def test_other_collectives_and_sizes_take_the_users_limit_or_their_peers_or_warn():
    def verify(size, **variables):
        return World().verify(make_fleet(size, layers="nccl", **variables))

    for variables in ({"nccl_collectives": "all-to-all"}, {"nccl_last_bytes": "256M"}):
        assert {each["check"] for each in verify(4, **variables).findings("warn")} == {"nccl_cluster"}
        assert all("measured, no limit" in each["summary"] for each in verify(2, **variables).findings("warn"))
    assert verify(4, nccl_collectives=["alltoall"], nccl_min_gbyte_s={"alltoall": 80}).findings("warn") == []
    assert verify(4, nccl_collectives=["alltoall"], nccl_min_gbyte_s=99).report["verdict"] == "fail"


def test_the_ports_of_one_card_share_its_pcie_link():
    fleet = make_fleet(3, layers="nccl")
    for host in fleet.hosts.values():
        relink(host.rdma.ports, 1, address=host.rdma.ports[0].pci.address[:-1] + "1")
    assert World().verify(fleet).findings("pass", "nccl_cluster")[0]["limit"] == 40.2


@pytest.mark.parametrize("share", [0.9, 0.8])
def test_a_host_whose_own_collective_lags_its_like_warns(share):
    world = World(collective=lambda hosts: share if hosts == ["gpu03"] else 1).verify(make_fleet(5, layers="nccl"))
    assert [(each["check"], each["host"]) for each in world.findings("warn")] == [("nccl_node", "gpu03")]
    assert world.report["verdict"] == "pass"


@pytest.mark.parametrize("size", [4, 5, 6, 8, 16])
def test_a_straggler_that_costs_larger_groups_less_than_the_limit_allows_warns(size):
    world = World(collective=lambda hosts: 0.85 if len(hosts) > 2 and "gpu03" in hosts else 1)
    world.verify(make_fleet(size, layers="nccl"))
    assert [(each["check"], each["host"]) for each in world.findings("warn")] == [("nccl_cluster", "gpu03")]
    assert world.report["verdict"] == "pass"


def test_larger_groups_that_are_all_slower_than_pairs_cost_one_round_and_no_warning():
    fast = World().verify(make_fleet(12, layers="nccl"))
    slower = World(collective=lambda hosts: 0.85 if len(hosts) > 2 else 1).verify(make_fleet(12, layers="nccl"))
    assert (slower.findings("warn"), slower.session.rounds) == ([], fast.session.rounds + 1)


def test_a_remedy_that_fits_both_the_host_and_the_path_is_given_once():
    def crash_between_hosts(command):
        if command.tool != "mpirun" or len(world.group_of(command)) == 1:
            return None
        lines = []
        for rank, host in enumerate(world.group_of(command)):
            lines.append(f"# Rank {rank} Pid 1 on {host.name} device 0 [0000:13:00] H100")
        lines += ["Traceback (most recent call last):", "ModuleNotFoundError: No module named 'mpi4py'"]
        return Output(1, plain(PARSERS["nccl_job"]("\n".join(lines))))

    world = World(mishap=crash_between_hosts)
    (finding,) = world.verify(make_fleet(layers="nccl")).findings("fail")
    assert finding["remedy"] == "Run again with good hosts added. Start with the traceback above this line."
