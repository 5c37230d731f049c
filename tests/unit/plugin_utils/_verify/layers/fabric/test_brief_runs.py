"""Healthy ports get brief runs, and no host is faulty on brief runs alone."""

from dataclasses import dataclass, field, replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import Output
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.found import faults_of
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.owed import debts
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.run_view import RunView
from tests import simulation
from tests.fleet_simulation import World, make_fleet

PORT = ("gpu03", "mlx5_0:1")


def seconds_of(job):
    words = job.client.arguments
    flag = next((each for each in ("-D", "--time") if each in words), None)
    return int(words[words.index(flag) + 1]) if flag else None


def lengths(world, *rounds):
    return {seconds_of(jobs[0]) for number, jobs in world.turns if not rounds or number in rounds} - {None}


def faulty(world):
    return {host for host, entry in world.report["hosts"].items() if entry["disposition"] == "faulty"}


def rounds_of(world, test, *, retest):
    return {each["round"] for each in world.report["measurements"] if (each["test"], each["retest"]) == (test, retest)}


@dataclass
class SlowStarters(World):
    """These hosts reach only half their speed in a run of one second."""

    hosts: tuple = ()

    def flow(self, job, jobs):
        output = super().flow(job, jobs)
        if seconds_of(job) == 1 and {job.client.host, job.server.host}.intersection(self.hosts):
            output.parsed["rows"][0]["average_gbit_s"] /= 2
        return output


@dataclass
class Buffered(World):
    """Links of 10 Gb/s. By host, `steady` has a lower rate in Gb/s, which buffers raise by 8 % in a brief run."""

    steady: dict = field(default_factory=dict)

    def flow(self, job, jobs):
        gbit_s = min(self.steady.get(each.host, 9.4) for each in (job.client, job.server))
        return Output(0, {"gbit_s": gbit_s * (1.08 if seconds_of(job) == 1 and gbit_s < 9 else 1), "retransmits": 0})


def test_healthy_ports_run_briefly_and_the_uplinks_in_full():
    world = World().verify(make_fleet(8))
    assert world.report["verdict"] == "pass"
    assert lengths(world, *rounds_of(world, "write_bandwidth", retest=False)) == {1}
    assert lengths(world, *rounds_of(world, "uplinks", retest=False)) == {4}
    assert world.report["coverage"]["layers"]["fabric"]["brief_seconds"] == 1


@pytest.mark.parametrize("faults", [{"ports": {PORT: 0.5}}, {"sending": {PORT: 0.5}}], ids=["both ways", "one way"])
def test_a_slow_port_is_faulty_after_two_misses_at_full_length(faults):
    world = World(**faults).verify(make_fleet(8))
    misses = [each for each in world.report["measurements"] if each["unit"] == "Gb/s" and each["value"] < 300]
    assert faulty(world) == {"gpu03"}
    assert sum("brief" not in each for each in misses) >= 2


@pytest.mark.parametrize("size", [8, 32])
def test_a_host_that_is_slow_only_in_brief_runs_is_not_faulty(size):
    world = SlowStarters(hosts=("gpu03",)).verify(make_fleet(size))
    assert world.findings("fail") == []


def test_where_brief_runs_are_too_short_for_all_the_layer_runs_in_full():
    fleet = make_fleet(8)
    world = SlowStarters(hosts=tuple(fleet.hosts)).verify(fleet)
    assert world.findings("fail") + world.findings("warn") == World().verify(fleet).findings("warn")
    assert "brief_seconds" not in world.report["coverage"]["layers"]["fabric"]


@pytest.mark.parametrize("variables", [{}, {"tcp_min_gbit_s": 5}], ids=["our limit", "the user's"])
def test_buffers_do_not_carry_a_slow_link_over_its_limit(variables):
    def ten_gigabits(number):
        host = simulation.two_networks(number)
        return replace(host, hcas={}, nics={name: replace(nic, speed=10) for name, nic in host.nics.items()})

    fleet = make_fleet(plan=simulation.Simulation(simulation.hosts_of(8, ten_gigabits)), **variables)
    assert faulty(Buffered(steady={"gpu03": 4.8}).verify(fleet)) == {"gpu03"}


@pytest.mark.parametrize(
    ("size", "variables", "seconds"),
    [(7, {}, 4), (8, {"seconds": 5}, 5), (8, {"profile": "acceptance"}, 4)],
    ids=["few hosts", "longer runs", "acceptance"],
)
def test_no_run_is_brief(size, variables, seconds):
    fleet = make_fleet(size, **variables)
    without_soak = replace(fleet, options=replace(fleet.options, soak_seconds=None))
    assert lengths(World().verify(without_soak)) == {seconds}


def test_a_fault_is_cleared_only_by_runs_of_full_length():
    def view(world):
        return RunView(world.report).host("gpu03")

    faults = faults_of(view(World(ports={PORT: 0.5}).verify(make_fleet(8))))
    assert debts(faults, view(World().verify(make_fleet(8))), doubted=["gpu03"])
    remembering = World().verify(replace(make_fleet(8), faults={"gpu03": faults}))
    assert lengths(remembering) == {4}
    assert not debts(faults, view(remembering), doubted=["gpu03"])
