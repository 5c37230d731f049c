import json
from dataclasses import replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.compute import BLAS, BlasFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import DriverStatus, GpuStatus
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import Output
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import PROBE, ProbeFacts
from tests.compute_simulation import ComputeWorld, Gpu, compute_fleet, spread_over
from tests.layer_helpers import GPU, driver, named, relink, see, troubles
from tests.probe_simulation import failure

ODD = ("gpu02", GPU[1])
WITH_FABRIC = "gpu_compute,fabric"
CRASH = failure("died", "signal 11 (Segmentation fault)", 11, stage="multiply")
HANG = {"stage": "multiply", "silent_seconds": 150}


def verified(fleet=None, usual=None, **odd):
    return ComputeWorld(usual_gpu=Gpu(**usual or {}), odd_gpus={ODD: odd}, noise=0.003).verify(fleet or compute_fleet())


def summary_of(world, status="fail"):
    (finding,) = world.findings(status)
    return finding["summary"]


def test_healthy_gpus_pass_every_check_in_one_round():
    world = verified()
    assert troubles(world) == []
    assert world.report["coverage"]["layers"]["gpu_compute"]["rounds"] == 1
    passed = {each["check"] for each in world.findings("pass") if (each["host"], each["device"]) == ODD}
    assert passed == {"gpu_speed", "memory_bandwidth", "gpu_arithmetic", "memory_test", "gpu_slowdown"}
    assert world.report["hosts"]["gpu02"]["passed_layers"] == ["gpu_compute"]
    json.dumps(world.report["results"])


@pytest.mark.parametrize(
    ("odd", "check"),
    [
        ({"speed": 0.85}, "gpu_speed"),
        ({"memory_speed": 0.8}, "memory_bandwidth"),
        ({"wrong": {"fp64": 1}}, "gpu_arithmetic"),
        ({"wrong": {"tf32 random": 1}}, "gpu_arithmetic"),
        ({"wrong": {"int8": "each time"}}, "gpu_arithmetic"),
        ({"stuck_at_percent": 1}, "memory_test"),
        ({"throttles": ("hw_power_brake_slowdown", -1)}, "gpu_slowdown"),
        ({"mishap": HANG}, "gpu_load"),
        ({"mishap": failure("driver", "cuMemcpy gave CUDA_ERROR_ECC_UNCORRECTABLE (214)", 214)}, "gpu_load"),
    ],
)
def test_one_bad_gpu_is_named_with_its_serial_number_and_convicted(odd, check):
    world = verified(compute_fleet(layers=WITH_FABRIC), **odd)
    assert troubles(world) == [("fail", check, *ODD)]
    assert "1650000000001" in summary_of(world)
    assert world.dispositions() == {"gpu02": "faulty"}


@pytest.mark.parametrize(
    ("odd", "check"),
    [
        ({"speed": 0.91}, "gpu_speed"),
        ({"remaps": 1}, "memory_test"),
        ({"throttles": ("sw_thermal_slowdown", -1)}, "gpu_slowdown"),
        ({"watts": 400, "speed": 0.6}, "gpu_power_limit"),
        ({"mishap": HANG, "mishap_runs": 1}, "gpu_load"),
    ],
)
def test_what_is_only_worth_a_look_warns(odd, check):
    world = verified(**odd)
    assert troubles(world) == [("warn", check, *ODD)]
    assert world.dispositions() == {}


def test_a_gpu_that_is_slow_once_passes_on_its_retest():
    world = ComputeWorld()
    world.odd_gpus = {ODD: {"speed": lambda _: 0.5 if world.runs[ODD] == 1 else 1}}
    assert troubles(world.verify(compute_fleet())) == []
    assert (world.runs[ODD], world.runs["gpu01", GPU[0]]) == (2, 1)


def test_a_wrong_value_that_does_not_recur_fails_without_convicting():
    world = verified(wrong={"fp32 random": "once"})
    assert "FP32: 1 of 4" in summary_of(world)
    assert world.dispositions() == {"gpu02": "suspect"}


def test_of_two_gpus_the_known_answer_tells_which_is_wrong():
    world = ComputeWorld(odd_gpus={("gpu02", GPU[0]): {"wrong": {"fp32": 1}}}).verify(compute_fleet(2, gpus=1))
    assert troubles(world) == [("fail", "gpu_arithmetic", "gpu02", GPU[0])]


def test_two_gpus_that_only_differ_from_each_other_convict_neither():
    world = ComputeWorld(odd_gpus={("gpu02", GPU[0]): {"wrong": {"fp32 random": 1}}}).verify(compute_fleet(2, gpus=1))
    assert world.dispositions() == {"gpu01": "suspect", "gpu02": "suspect"}


OUR_MISTAKES = [
    pytest.param({"wrong": {"int8": 7}}, "miss the known answer in INT8", id="alike"),
    pytest.param({"wrong": {"fp16 random": "each time"}}, "differ from each other in FP16", id="unsteady"),
    pytest.param({"speed": 0.4}, "miss the floor of 511 TFLOP/s", id="floor"),
    pytest.param({"mishap": CRASH}, "died with signal 11 (Segmentation fault) while multiplying", id="crash"),
    pytest.param({"mishap": HANG}, "hung for 150 seconds while multiplying", id="hang"),
    pytest.param({"mishap": failure("blas", "cublasCreate_v2 gave an unknown status (99)", 99)}, "(99)", id="status"),
    pytest.param({"mishap": failure("no_library", "libcublasLt.so.12: not found")}, "libcublasLt", id="library"),
    pytest.param({"mishap": failure("driver", "only 9 MiB of its memory are free", 2)}, "only 9 MiB", id="memory"),
]


@pytest.mark.parametrize(("usual", "words"), OUR_MISTAKES)
def test_what_all_gpus_share_warns_once_and_blocks_nothing(usual, words):
    world = verified(compute_fleet(layers=WITH_FABRIC), usual=usual)
    assert troubles(world) == [("warn", "gpu_untested", None, None)]
    assert words in summary_of(world, "warn")
    assert (world.report["verdict"], world.dispositions()) == ("pass", {})
    assert world.report["hosts"]["gpu01"]["passed_layers"] == ["fabric"]
    assert "the test of some GPUs" in world.report["not_covered"]


@pytest.mark.parametrize(("usual", "words"), OUR_MISTAKES)
def test_it_fails_without_blaming_hardware_where_the_layer_is_the_only_one(usual, words):
    world = verified(usual=usual)
    assert words in summary_of(world)
    assert set(world.dispositions().values()) == {"untested"}


def test_a_gpu_that_differs_is_still_named_where_all_miss_the_known_answer():
    world = verified(compute_fleet(layers=WITH_FABRIC), usual={"wrong": {"int8": 7}}, wrong={"int8": 8})
    assert troubles(world) == [("fail", "gpu_arithmetic", *ODD), ("warn", "gpu_untested", None, None)]


@pytest.mark.parametrize(("odd", "words"), OUR_MISTAKES)
def test_a_host_does_not_pass_where_the_test_works_on_other_gpus_of_its_model(odd, words):
    fleet = compute_fleet(layers=WITH_FABRIC, gpus=4)
    # With a driver of its own, its GPUs are compared only with each other.
    gpus = fleet.hosts["gpu02"].gpu.gpus
    gpus[:] = [replace(gpu, driver_version="550.54.15") for gpu in gpus]
    world = ComputeWorld(odd_gpus={("gpu02", gpu.pci.address): odd for gpu in gpus}, noise=0.003).verify(fleet)
    assert words in world.findings("fail")[0]["summary"]
    assert world.dispositions() == {"gpu02": "faulty" if odd.get("mishap") is HANG else "untested"}


def test_a_test_that_works_only_on_another_model_of_gpu_only_warns():
    fleet = compute_fleet(layers=WITH_FABRIC)
    for index in range(2):
        relink(fleet.hosts["gpu02"].gpu.gpus, index, device_id="0x2901")
    world = ComputeWorld(odd_gpus={("gpu02", address): {"mishap": CRASH} for address in GPU[:2]}).verify(fleet)
    assert troubles(world) == [("warn", "gpu_untested", "gpu02", None)]


def test_a_crash_on_one_gpu_leaves_only_its_host_untested():
    world = verified(compute_fleet(layers=WITH_FABRIC), mishap=CRASH)
    assert troubles(world) == [("fail", "gpu_untested", "gpu02", None)]
    assert world.dispositions() == {"gpu02": "untested"}
    assert [name for name, host in world.report["hosts"].items() if "gpu_compute" not in host["passed_layers"]] == [
        "gpu02"
    ]


def test_a_probe_that_gives_no_report_is_no_pass():
    world = ComputeWorld(mishap=lambda command: Output(timed_out=True) if command.tool == PROBE else None)
    assert "gave no report" in summary_of(world.verify(compute_fleet()))


@pytest.mark.parametrize(
    ("variables", "status"),
    [
        ({"layers": WITH_FABRIC}, "warn"),
        ({"layers": "gpu_compute"}, "fail"),
        ({"layers": WITH_FABRIC, "profile": "acceptance", "soak_seconds": 1}, "fail"),
    ],
)
def test_a_missing_library_fails_only_where_the_layer_is_required(variables, status):
    fleet = compute_fleet(**variables)
    for host in fleet.hosts.values():
        del host.tools[BLAS]
        host.probe = ProbeFacts(error=None, blas=BlasFacts(error="cuBLAS was not found"))
    world = verified(fleet)
    assert "cuBLAS was not found" in summary_of(world, status)
    assert set(world.dispositions().values()) == ({"untested"} if status == "fail" else set())


def test_a_precision_that_the_gpus_lack_is_skipped_with_its_cause():
    world = verified(usual={"lacks": ("bf16",)})
    assert troubles(world) == []
    assert "8 GPUs cannot multiply in BF16: cublasGemmEx gave" in summary_of(world, "skipped")
    assert world.report["not_covered"] == ["arithmetic in BF16"]


def test_mig_is_skipped_with_its_cause():
    fleet = compute_fleet()
    driver(fleet.hosts["gpu02"], mig=True)
    assert "(MIG)" in summary_of(verified(fleet), "skipped")


def test_a_lone_gpu_is_held_to_the_published_floor_and_without_one_to_nothing():
    slow = ComputeWorld(usual_gpu=Gpu(speed=0.5))
    assert named(slow.verify(compute_fleet(1, gpus=1))) == [("gpu_compute", "gpu_speed", "gpu01", GPU[0])]
    assert slow.dispositions() == {"gpu01": "suspect"}
    assert named(slow.verify(compute_fleet(1, gpus=1, device_id="0x9999"))) == []
    assert "not judged" in slow.findings("skipped", "gpu_speed")[0]["summary"]


def test_gpus_that_all_have_a_lower_power_limit_are_not_held_to_the_floor():
    assert troubles(verified(usual={"watts": 300, "speed": 0.55})) == []


def test_most_of_the_memory_is_filled_only_for_acceptance():
    assert troubles(verified(stuck_at_percent=60)) == []
    world = verified(compute_fleet(profile="acceptance", soak_seconds=1), stuck_at_percent=60)
    assert troubles(world) == [("fail", "memory_test", *ODD)]


@pytest.mark.slow
@pytest.mark.parametrize("span", [pytest.param(0.08, marks=pytest.mark.long), 0.22])
def test_on_512_hosts_no_healthy_gpu_fails_and_a_slow_one_does(span):
    """Like GPUs differ by 8 % on average and by 22 % at most (arXiv 2208.11035), and by 1 % more from run to run."""
    fleet = compute_fleet(512, gpus=8, rails=1)
    gpus = spread_over(fleet, span, seed=1)
    slow = list(gpus)[777]
    gpus[slow] = {"speed": 0.85 if span < 0.1 else 0.75}
    world = ComputeWorld(odd_gpus=gpus, noise=0.01).verify(fleet)
    assert world.blamed() == {slow}
    assert world.dispositions() == {slow[0]: "faulty"}


@pytest.mark.parametrize("reason", ["allow_busy", "shared memory"])
def test_memory_that_others_may_need_is_never_filled(reason):
    fleet = compute_fleet(profile="acceptance", soak_seconds=1, allow_busy=reason == "allow_busy")
    if reason == "shared memory":
        see(fleet.hosts["gpu02"], driver=DriverStatus(gpus=[GpuStatus(address) for address in GPU[:2]]))
    assert troubles(verified(fleet, stuck_at_percent=60)) == []
