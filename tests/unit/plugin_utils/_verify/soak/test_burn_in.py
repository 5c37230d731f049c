"""The soak with the GPUs' own load. Its other tests are in test_soak.py."""

import json
import pickle
import re
from dataclasses import asdict

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import Job, Output, Turn
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import PROBE
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.records import load
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.report import verify_report
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.run import conductor_link
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.run.session import Session
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.schedule import run_layers
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.soak import soak
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.soak.series import MOST_POINTS, Point, Series
from tests.compute_simulation import ComputeWorld, Gpu, compute_fleet, spread_over
from tests.layer_helpers import GPU, troubles
from tests.probe_simulation import failure

ODD = ("gpu02", GPU[1])
PORT = ("gpu03", "mlx5_1:1")
EVERY_LOAD = "gpu_compute,fabric,nccl"


def burnt(odd=None, *, size=4, seconds=600, layers=EVERY_LOAD, **truths):
    fleet = compute_fleet(size, layers=layers, soak_seconds=seconds, runner="tools")
    return ComputeWorld(odd_gpus={ODD: odd or {}}, noise=0.003, **truths).verify(fleet)


def after(start, share, end=9999):
    return lambda seconds: share if start <= seconds < end else 1


def burn_results(report):
    return {(each["host"], each["device"]): each for each in report["results"] if each["test"] == "gpu_burn"}


def test_all_three_loads_run_in_the_same_turns_and_a_healthy_fleet_passes():
    world = burnt()
    assert troubles(world) == []
    *burning, filling_memory = world.mixes
    assert len(burning) >= 18
    assert all(mix == {PROBE, "all_reduce_perf", "ib_write_bw"} for mix in burning)
    assert filling_memory == {PROBE}
    assert [each["layer"] for each in world.findings("pass", "soak")] == ["gpu_compute", "fabric", "nccl"]
    assert len(burn_results(world.report)[ODD]["details"]["series"]) == len(burning)


@pytest.mark.parametrize(
    ("layers", "mix"),
    [("gpu_compute", {PROBE}), ("gpu_compute,nccl", {PROBE, "all_reduce_perf"}), ("fabric", {"ib_write_bw"})],
)
def test_only_the_layers_that_were_asked_for_take_part(layers, mix):
    assert burnt(layers=layers, seconds=60).mixes[0] == mix


@pytest.mark.slow
def test_what_the_loads_cost_each_other_is_no_dip():
    fleet = compute_fleet(8, gpus=4, layers=EVERY_LOAD, soak_seconds=900, runner="tools", hosts_a_leaf=8)
    world = ComputeWorld(
        odd_gpus=spread_over(fleet, 0.1, seed=2),
        noise=0.01,
        under_collective=lambda _host, chance: chance.uniform(0.5, 0.56),
        collective_under_compute=0.3,
        ports_under_compute=0.7,
    )
    assert troubles(world.verify(fleet)) == []


def test_a_collective_that_takes_uneven_turns_on_the_gpus_fails_none_of_them():
    assert burnt(size=8, under_collective=lambda _host, chance: chance.choice((0.5, 1))).findings("fail") == []


@pytest.mark.parametrize(
    ("odd", "check", "words"),
    [
        ({"flips": {"fp32": 0.001}}, "gpu_arithmetic", "in FP32:"),
        ({"speed": after(300, 0.85)}, "soak", "dipped in"),
        ({"throttles": ("hw_thermal_slowdown", 300)}, "gpu_slowdown", "too hot"),
        ({"stuck_at_percent": 70}, "memory_test", "in 2 runs"),
    ],
)
def test_what_only_a_soak_shows_is_named_and_convicted(odd, check, words):
    assert troubles(burnt(odd, seconds=None, seed=1)) == []
    world = burnt(odd, seed=1, under_collective=lambda *_: 0.5)
    assert troubles(world) == [("fail", check, *ODD)]
    summary = world.findings("fail")[0]["summary"]
    assert words in summary
    assert "1650000000001" in summary
    assert all(250 <= int(seconds) <= 340 for seconds in re.findall(r"(\d+) s into the soak", summary))
    assert world.dispositions() == {"gpu02": "faulty"}
    assert [slot for slot, each in burn_results(world.report).items() if each["status"] != "pass"] == [ODD]


def test_one_short_dip_only_warns():
    assert troubles(burnt({"speed": after(300, 0.5, end=365)})) == [("warn", "soak", *ODD)]


def test_a_whole_fleet_that_slows_down_is_one_warning():
    assert troubles(burnt(usual_gpu=Gpu(speed=after(300, 0.7)))) == [("warn", "soak", None, None)]


def test_a_lone_gpu_is_held_to_its_own_best():
    world = ComputeWorld(usual_gpu=Gpu(speed=after(300, 0.7))).verify(compute_fleet(1, gpus=1, soak_seconds=600))
    assert world.blamed() == {("gpu01", GPU[0])}


def test_a_port_and_a_collective_that_dip_under_the_whole_load_are_still_named():
    world = burnt(
        size=8,
        speed=lambda port, seconds: 0.5 if port == PORT and seconds > 200 else 1,
        gpu_speed=lambda host, seconds: 0.5 if host == "gpu04" and seconds > 200 else 1,
        collective_under_compute=0.3,
        ports_under_compute=0.7,
    )
    assert world.blamed() == {PORT, ("gpu04", None)}


def test_a_collective_that_is_slow_only_beside_the_products_convicts_nobody():
    world = ComputeWorld()
    world.gpu_speed = lambda host, _: 0.6 if host == "gpu01" and PROBE in world.mixes[-1] else 1
    world.verify(compute_fleet(3, layers=EVERY_LOAD, soak_seconds=300, runner="tools"))
    assert troubles(world) == [("warn", "soak", "gpu01", None)]
    assert world.mixes[-1] == {"all_reduce_perf"}


def test_a_gpu_that_is_slow_only_beside_the_collective_convicts_nobody():
    world = ComputeWorld()
    world.odd_gpus = {ODD: {"speed": lambda at: 0.6 if at >= 0 and "all_reduce_perf" in world.mixes[-1] else 1}}
    world.verify(compute_fleet(3, layers=EVERY_LOAD, soak_seconds=300, runner="tools"))
    assert troubles(world) == [("warn", "soak", *ODD)]


def test_a_gpu_that_failed_before_is_not_soaked_and_the_rest_of_its_host_is():
    assert {ODD, ("gpu02", GPU[0])} & burn_results(burnt({"speed": 0.5}).report).keys() == {("gpu02", GPU[0])}


def test_a_crash_in_the_soak_is_tried_twice_and_leaves_its_host_untested():
    world = ComputeWorld()
    crash = failure("died", "signal 11 (Segmentation fault)", 11, stage="multiply")

    def crashing_later(_command):
        if world.soaked > 100:
            world.odd_gpus[ODD] = {"mishap": crash}

    world.mishap = crashing_later
    world.verify(compute_fleet(layers="gpu_compute,fabric", soak_seconds=600))
    assert troubles(world) == [("fail", "gpu_untested", "gpu02", None)]
    assert world.runs[ODD] < world.runs["gpu01", GPU[0]] / 2


def test_only_the_first_turns_output_and_one_failure_of_each_tool_are_kept():
    def printing(command):
        if command.tool == "ib_write_bw" and command.host == "gpu01" and world.soaked > 100:
            return Output(1, message="it broke", text="it broke")
        return None

    world = ComputeWorld()
    world.flow = lambda job, jobs: printing(job.client) or ComputeWorld.flow(world, job, jobs)
    world.verify(compute_fleet(layers="fabric", soak_seconds=600, keep_output=True))
    assert len(world.session.outputs) == 1
    assert [all(job.client.is_brief for job in jobs) for _, jobs in world.turns[-3:]] == [True] * 3


def test_a_series_keeps_a_dip_and_a_peak_however_long_it_gets():
    series = Series()
    for second in range(10_000):
        series.add(Point(second, 300 if second == 4321 else 700, 90 if second == 77 else 60))
    assert MOST_POINTS / 2 <= len(series.points) <= MOST_POINTS
    assert [round(each.seconds, -3) for each in series.points if each.tflop_s == 300] == [4000]
    assert (series.points[0].celsius, series.points[-1]) == (90, Point(9999, 700, 60))


class LinkedWorld(ComputeWorld):
    """It is reached through the real link, and loses its conductor once."""

    def through_links(self, fleet, monkeypatch, lost_at=float("inf")):
        self.verify(compute_fleet(layers="platform"))
        self._fleet, self.said, self._lost_at, self.journal_bytes = fleet, [], lost_at, []
        monkeypatch.setattr(conductor_link.time, "monotonic", lambda: self.now)
        journal = []
        while True:
            self.link = conductor_link.ConductorLink(
                self._execute, keep_text=False, term=1, has_successor=True, journal=journal
            )
            conduct = conductor_link.keeping_alive(self.link.conduct)
            self.linked = Session(fleet, conduct, self.said.append, clock=self.link.clock, checkpoints=self.link)
            try:
                run_layers(self.linked, fleet.options.layers)
            except conductor_link.ConductorLostError:
                journal = self.link.journal
            else:
                self.report = verify_report(self.linked, None).as_json()
                return self

    def _execute(self, request, _seconds):
        if self.soaked > self._lost_at:
            self._lost_at = float("inf")
            raise conductor_link.ConductorLostError("gone")
        _, turn = json.loads(request)
        jobs = [load(Job, job) for job in turn["jobs"]]
        self.journal_bytes.append(len(pickle.dumps(self.link.journal)))
        answer = Turn() if jobs[0].client.tool == "stay" else self._conduct(turn["agents"], jobs)
        return {"turn": json.dumps(asdict(answer))}


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(soak, "STRETCH_SECONDS", 300)


@pytest.mark.slow
@pytest.mark.usefixtures("short_stretches")
def test_a_new_conductor_goes_on_from_the_last_stretch_and_forgets_nothing(monkeypatch):
    world = LinkedWorld(
        odd_gpus={ODD: {"speed": after(100, 0.5, end=250)}},
        events={PORT: ("link_downed", 650)},
        busy_from={"gpu05": 100},
    )
    fleet = compute_fleet(5, layers=EVERY_LOAD, soak_seconds=1200, runner="tools")
    world.through_links(fleet, monkeypatch, lost_at=800)
    assert {(check, host) for _, check, host, _ in troubles(world)} == {
        ("busy", "gpu05"),
        ("soak", "gpu02"),
        ("link_flaps", "gpu03"),
    }
    assert 1200 <= world.soaked < 1300
    times = [point[0] for point in burn_results(world.report)[ODD]["details"]["series"]]
    # The longest gap is one run and its retest.
    assert max(later - earlier for earlier, later in zip(times, times[1:])) < 70


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.usefixtures("short_stretches")
def test_the_journal_does_not_grow_with_the_soak(monkeypatch):
    fleet = compute_fleet(3, layers=EVERY_LOAD, soak_seconds=12_000, runner="tools")
    sizes = LinkedWorld(noise=0.01).through_links(fleet, monkeypatch).journal_bytes
    assert max(sizes) < 1.1 * max(sizes[: len(sizes) // 3])


@pytest.mark.usefixtures("short_stretches")
def test_a_port_that_slows_down_as_a_stretch_ends_is_named_once_in_the_next():
    world = burnt(
        size=16, layers="fabric", seconds=1200, speed=lambda port, at: 0.5 if port == PORT and at > 300 else 1
    )
    assert world.blamed() == {PORT}
    assert len(world.findings("fail")) == 1
