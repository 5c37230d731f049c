"""The layer `gpudirect` with the built-in probe, on simulated hosts."""

from dataclasses import replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import LIBRARY, PROBE
from tests.fleet_simulation import make_fleet
from tests.layer_helpers import ALL, GPU, named
from tests.probe_simulation import TOO_OLD, ProbeWorld, as_stock_image, failure, give_probe

PORT = ("gpu02", "mlx5_1:1")


def verify(world, layers="gpudirect", **variables):
    return world.verify(as_stock_image(make_fleet(layers=layers, **variables)))


def remove_cuda_from_perftest(host):
    host.tools["ib_write_bw"] = replace(host.tools["ib_write_bw"], options=[])


def test_every_port_is_judged_against_a_limit_of_the_probes_own():
    world = verify(ProbeWorld())
    passes = world.findings("pass", "gpudirect_bandwidth")
    assert len({(each["host"], each["device"]) for each in passes}) == 8
    assert {each["limit"] for each in passes} == {300}
    assert "90 % of the port's 400 Gb/s" in passes[0]["basis"]
    assert passes[0]["measured"] == pytest.approx(380, abs=1)
    assert world.report["hosts"]["gpu01"]["measured_library"]["version"] == "2.27.7"


def test_each_rank_is_held_to_one_port_and_the_gpu_beside_it():
    commands = []
    verify(ProbeWorld(mishap=commands.append))
    ranks = [each for each in commands if each.tool == PROBE]
    pinned = {(each.environment["NCCL_IB_HCA"], each.arguments[each.arguments.index("--gpus") + 1]) for each in ranks}
    assert pinned == {("=mlx5_0:1", GPU[0]), ("=mlx5_1:1", GPU[1])}


@pytest.mark.parametrize(
    ("variables", "limit"),
    [({"gpudirect_min_gbit_s": 333}, 333), ({"write_min_gbit_s": 240}, 200)],
)
def test_what_changes_the_limit(variables, limit):
    assert {each["limit"] for each in verify(ProbeWorld(), **variables).report["results"]} == {limit}


def test_with_small_messages_ports_are_only_compared_with_their_like():
    world = verify(ProbeWorld(), nccl_last_bytes=2**24)
    assert "median of 8 comparable ports" in world.findings("pass", "gpudirect_bandwidth")[0]["basis"]


@pytest.mark.parametrize("layers", [ALL, "gpudirect"])
@pytest.mark.parametrize("share", [0.5, None], ids=["slow", "hangs"])
def test_a_port_that_fails_only_in_gpu_memory_is_a_gpudirect_fault(layers, share):
    world = verify(ProbeWorld(in_gpu_memory={PORT: share}), layers)
    assert named(world) == [("gpudirect", "gpudirect_bandwidth", *PORT)]
    assert "GPUDirect is at fault" in world.findings("fail")[0]["summary"]


def test_slow_in_host_memory_too_is_a_fault_of_the_fabric():
    assert named(verify(ProbeWorld(ports={PORT: 0.5}))) == [("fabric", "gpudirect_bandwidth", *PORT)]


def test_it_needs_no_perftest_at_all():
    fleet = as_stock_image(make_fleet(layers="gpudirect"))
    for host in fleet.hosts.values():
        del host.tools["ib_write_bw"]
    assert named(ProbeWorld(ports={PORT: 0.5}).verify(fleet)) == [("gpudirect", "gpudirect_bandwidth", *PORT)]


def test_a_fast_run_through_host_memory_does_not_pass():
    world = verify(ProbeWorld(without_gpudirect=("gpu03",)))
    assert named(world) == [("gpudirect", "nccl_gpudirect", "gpu03", None)]
    assert world.dispositions() == {"gpu03": "faulty"}


def test_a_library_that_is_too_old_everywhere_is_one_finding_and_blames_no_port():
    rank = failure("library", code=1, last_lines=[TOO_OLD])
    world = verify(ProbeWorld(broken_rank={f"gpu0{number}": rank for number in (1, 2, 3, 4)}))
    (finding,) = world.findings("fail")
    assert "too old for the GPU" in finding["summary"]
    assert set(world.dispositions().values()) == {"untested"}


def test_a_rank_that_dies_gets_its_own_remedy():
    world = verify(ProbeWorld(broken_rank={"gpu02": failure("died", "signal 11", 11)}))
    assert world.dispositions() == {"gpu02": "faulty"}
    assert "kernel's log" in world.findings("fail")[0]["remedy"]


@pytest.mark.parametrize(("runner", "tool"), [("auto", "perftest"), ("tools", "perftest"), ("builtin", "builtin")])
def test_with_both_perftest_comes_first(runner, tool):
    assert ProbeWorld().verify(give_probe(make_fleet(layers="gpudirect", runner=runner))).tools() == {tool}


def test_one_plain_perftest_moves_all_hosts_to_the_probe():
    fleet = give_probe(make_fleet(layers="gpudirect"))
    remove_cuda_from_perftest(fleet.hosts["gpu02"])
    world = ProbeWorld().verify(fleet)
    assert world.tools() == {"builtin"}
    assert world.dispositions() == {}


def test_a_host_that_shares_no_tool_with_the_others_is_untested():
    fleet = give_probe(make_fleet(layers="gpudirect"))
    remove_cuda_from_perftest(fleet.hosts["gpu02"])
    for name in ("gpu01", "gpu03", "gpu04"):
        del fleet.hosts[name].tools[LIBRARY]
    assert ProbeWorld().verify(fleet).dispositions() == {"gpu02": "untested"}


def test_forced_to_the_fields_tool_a_stock_image_says_what_it_lacks():
    (finding,) = verify(ProbeWorld(), runner="tools").findings("fail")
    assert "built without CUDA" in finding["summary"]
