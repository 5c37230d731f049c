"""The controller's work grows no faster than the hosts. Calls are counted, because seconds would not repeat."""

import cProfile
import pstats
import random
from collections import Counter
from dataclasses import dataclass, replace
from unittest import mock

import pytest

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.reported_finding import ReportedFinding
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.files import write_reports
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.verify_files import json_lines, verification_output
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.blame.narrowing import narrow
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.blame.parts import Part, Reading
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.blame.readings import Readings
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.blame.rulings import rule
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.blame.study import Study
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.clearing.command import Inventory
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.run.pairing import first_rounds
from tests.compute_simulation import ComputeWorld, give_blas
from tests.fleet_simulation import World, make_fleet
from tests.large_simulation import LAYERS, NOISE, LargeWorld, large_fleet, some_ports, write_all_reports
from tests.layer_helpers import GPU

pytestmark = pytest.mark.slow
SMALL, FACTOR = 32, 4
# Linear work gives 4 and quadratic work 16. Retests add a round or two.
MOST_GROWTH = 9
# What is called less often than this for each host may have been left out of the small run by chance.
FEWEST_CALLS_A_HOST = 3


@dataclass
class ProfiledWorld(LargeWorld):
    noise: float = 0

    def calls(self, fleet, folder):
        """How often each function is called, outside the simulation."""
        folder.mkdir()
        self._profile = cProfile.Profile(builtins=False)
        with self._profile:
            write_all_reports(self.verify(fleet), folder)
        return calls_in(self._profile)

    def _conduct(self, agents, jobs):
        self._profile.disable()
        turn = super()._conduct(agents, jobs)
        self._profile.enable()
        return turn

    def _watch(self, jobs):
        """The other tests check the orders."""


def calls_in(profile):
    return Counter({function: numbers[1] for function, numbers in pstats.Stats(profile).stats.items()})


def outgrown(small, large, *, hosts):
    frequent = {function: count for function, count in large.items() if count > FEWEST_CALLS_A_HOST * hosts}
    assert frequent
    return {each: (small[each], count) for each, count in frequent.items() if count > MOST_GROWTH * small[each]}


def a_little_of_everything(size):
    """Every rack of 8 hosts has a slow port or a slow leaf, and a bad GPU."""
    fleet = large_fleet(size, hosts_in_rack=8, rails=2)
    hosts = list(fleet.hosts)
    slow = {(host, "mlx5_0:1"): 0.5 for host in hosts[1::8]}
    slow |= {(host, "mlx5_1:1"): 0.5 for place, host in enumerate(hosts) if place % 32 < 8}
    wrong = {(host, GPU[0]): {"wrong": {"bf16": 1 + place}} for place, host in enumerate(hosts[3::8])}
    return fleet, ProfiledWorld(ports=slow, odd_gpus=wrong, gpus={host: {"slow_gpu": 1} for host in hosts[5::8]})


def test_no_function_is_called_out_of_proportion_to_the_hosts(tmp_path):
    calls = []
    for size in (SMALL, FACTOR * SMALL):
        fleet, world = a_little_of_everything(size)
        calls.append(world.calls(fleet, tmp_path / str(size)))
        assert {entry.disposition for entry in world.record.hosts.values()} >= {"ok", "faulty"}
    assert outgrown(*calls, hosts=FACTOR * SMALL) == {}


def test_retests_of_many_slow_ports_on_unknown_leaves_take_work_in_proportion():
    def calls(size):
        parts = [Part(f"gpu{number}", "mlx5_0:1", limit=360) for number in range(size)]
        slow = set(parts[::7])

        def measure(pairs, _doubted=()):
            speeds = [392 if slow.isdisjoint(pair) else 196 for pair in pairs]
            return [[Reading(*pair, speed), Reading(*pair[::-1], speed)] for pair, speed in zip(pairs, speeds)]

        readings = Readings(parts, is_gone=lambda _: False)
        for pairs in first_rounds(parts, all_pairs=False, twice=True):
            readings.record(measure(pairs))
        with cProfile.Profile() as profile:
            rulings = rule(Study(readings, measure).follow_up(3))
        assert len(readings.rounds) == 5
        assert set(rulings.faulty).union(*(group.parts for group in rulings.groups)) >= slow
        return calls_in(profile)

    assert outgrown(calls(350), calls(FACTOR * 350), hosts=FACTOR * 350) == {}


def test_trials_that_are_judged_round_by_round_get_the_marks_of_a_fresh_look():
    chance, gone, history = random.Random(1), set(), []
    parts = [Part(f"gpu{number}", None, limit=360, leaf=f"leaf{number // 4}") for number in range(16)]

    def marks(readings):
        return [(each.ends, each.bar, each.settings, each.is_control) for each in readings.trials()]

    kept = Readings(parts, gone.__contains__)
    for number in range(12):
        order = chance.sample(parts, len(parts))
        history.append([[Reading(*pair, chance.choice([200, 350, 392]))] for pair in zip(order[::2], order[1::2])])
        kept.record(history[-1])
        if number == 3:
            parts[0].limit = 300
        elif number == 6:
            parts[1].leaf = "leaf3"
        elif number == 9:
            gone.add(parts[2])
        fresh = Readings(parts, gone.__contains__)
        for by_pair in history:
            fresh.record(by_pair)
        assert marks(kept) == marks(fresh)
        assert kept.lagging() == fresh.lagging()


def test_narrowing_down_many_bad_hosts_takes_work_in_proportion():
    def calls(size):
        leaves = {f"gpu{number}": f"leaf{number // 32}" for number in range(size)}
        bad = set(list(leaves)[::16])
        with cProfile.Profile() as profile:
            found = narrow(leaves, lambda groups: [not bad.isdisjoint(group) for group in groups])
        assert {subject.host for subject in found} == bad
        return calls_in(profile).total()

    assert calls(2048) < 4.5 * calls(512)


def test_a_finding_is_converted_to_json_once_unless_the_history_adds_to_it(tmp_path):
    world = World(ports={("gpu02", "mlx5_0:1"): 0.5}).verify(make_fleet())
    inventory = Inventory(hosts=set(world.record.hosts))
    for day, amended in ((1, 0), (2, 1)):
        record = replace(world.record, time=f"2030-01-0{day}T00:00:00+00:00")
        with mock.patch.object(ReportedFinding, "as_json", autospec=True, side_effect=ReportedFinding.as_json) as spy:
            output = verification_output(record, tmp_path, inventory=inventory)
            write_reports(tmp_path, output.files)
        assert spy.call_count == len(record.findings) + amended
        assert (tmp_path / "verify.json").read_text() == "".join(json_lines(output.report.as_json()))


def test_the_quick_simulation_answers_as_the_real_parsers_do():
    def report(kind):
        fleet = give_blas(make_fleet(6, layers=LAYERS))
        found = kind(noise=NOISE, ports=dict.fromkeys(some_ports(fleet, 0.1), 0.5)).verify(fleet).report
        assert found["layers"].keys() == set(LAYERS.split(","))
        assert found["coverage"]["layers"]["nccl"]["hosts_in_the_whole"] == 5
        return found | {"time": None}

    assert report(LargeWorld) == report(ComputeWorld)
