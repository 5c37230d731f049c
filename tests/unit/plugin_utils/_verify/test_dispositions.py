"""What a run says to do with each host, and how each report shows it."""

from dataclasses import replace

import pytest

from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.verify_files import report_files
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.verify_terminal import summary_lines
from tests.fleet_simulation import World, make_fleet
from tests.layer_helpers import not_ok

ALL = "platform,gpu_peer,fabric,gpudirect,nccl"
PORT = ("gpu02", "mlx5_0:1")


def everyone(disposition, size=4):
    return {f"gpu{number:02}": disposition for number in range(1, size + 1)}


def passed_layers(world, host):
    return world.report["hosts"][host]["passed_layers"]


def test_a_healthy_fleet_is_ok_and_has_no_list_of_faulty_hosts():
    world = World().verify(make_fleet(layers=f"{ALL},workload"))
    assert not_ok(world) == {}
    assert passed_layers(world, "gpu01") == ALL.split(",")
    assert report_files(world.record)["faulty-hosts.txt"] is None


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "Next: To catch a later loss of speed, keep reports/verify.json"),
        ({"baseline": {"compared": 4}}, "Next: Give later runs the same fabric_verify_baseline."),
        ({"baseline": {"compared": 4}, "partners": ["gpu09"]}, "Next: If this run has cleared a host that we drained"),
    ],
)
def test_a_pass_is_not_offered_as_a_baseline_in_place_of_a_better_one(fields, advice):
    report = replace(World().verify(make_fleet(layers="fabric")).record, **fields)
    assert any(line.startswith(advice) for line in summary_lines(report, "reports"))


def test_one_slow_port_makes_one_host_faulty_in_every_report():
    world = World(ports={PORT: 0.5}).verify(make_fleet(layers=ALL))
    assert not_ok(world) == {"gpu02": "faulty"}
    assert {"platform", "gpu_peer"} <= set(passed_layers(world, "gpu02"))
    assert {"fabric", "nccl"}.isdisjoint(passed_layers(world, "gpu02"))
    files = report_files(world.record)
    assert files["faulty-hosts.txt"] == "gpu02\n"
    assert 'gpufabric_host_disposition{host="gpu02",disposition="faulty"} 1\n' in "".join(files["verify.prom"])
    assert 'device="mlx5_0:1",fault_kind="hardware"} 1\n' in "".join(files["verify.prom"])
    assert '<b class="faulty">1 faulty</b>' in "".join(files["verify.html"])
    lines = summary_lines(world.record, "reports")
    assert any(line.startswith("FAIL gpu02 mlx5_0:1 (hardware): ") for line in lines)
    assert lines[-6] == "Verdict: FAIL. The lowest failing layer is fabric."
    assert lines[-4:] == [
        "Hosts: 1 faulty (gpu02), 3 ok.",
        "Failed: write_bandwidth on gpu02.",
        "Next: Take the hosts in reports/faulty-hosts.txt out of service, mend them, and verify them again.",
        "Report: reports/verify.html",
    ]


def test_a_bad_path_leaves_its_ends_ok_and_on_the_list_of_bad_hosts():
    ends = {PORT, ("gpu05", "mlx5_0:1")}
    world = World(path=lambda *flow: 0.4 if ends <= set(flow) else 1).verify(make_fleet(6, all_pairs=True))
    assert not_ok(world) == {}
    assert report_files(world.record)["bad-hosts.txt"] == "gpu02\ngpu05\n"


def test_an_inconclusive_pair_is_suspect():
    assert not_ok(World(ports={PORT: 0.5}).verify(make_fleet(2, rails=1))) == everyone("suspect", 2)


def test_a_rail_that_carries_nothing_on_any_host_is_suspect():
    world = World(path=lambda one, *_: 0 if one[1] == "mlx5_1:1" else 1).verify(make_fleet())
    assert not_ok(world) == everyone("suspect")


@pytest.mark.parametrize(
    ("world", "variables"),
    [
        (World(healthy=200), {"layers": "fabric"}),
        (World(collective=lambda _: 0.5), {"layers": "nccl"}),
        (World(), {"layers": "platform", "gpu_count": 8}),
    ],
)
def test_a_fleet_wide_miss_is_suspect(world, variables):
    assert not_ok(world.verify(make_fleet(**variables))) == everyone("suspect")


def test_a_lost_host_is_untested_unless_a_fault_was_seen():
    world = World(lost_in_round={"gpu02": 2}).verify(make_fleet(6, layers="platform,fabric,nccl"))
    assert not_ok(world) == {"gpu02": "untested"}
    assert passed_layers(world, "gpu02") == ["platform"]
    fleet = make_fleet(6, layers="platform,fabric")
    fleet.hosts["gpu02"].gpu.gpus.pop()
    assert not_ok(World(lost_in_round={"gpu02": 2}).verify(fleet)) == {"gpu02": "faulty"}


def test_one_missing_package_is_one_finding_and_leaves_its_hosts_untested():
    fleet = make_fleet(6, layers="fabric,gpudirect", runner="tools")
    for name, tools in (("gpu01", ["ib_write_bw", "ib_write_lat"]), ("gpu02", ["ib_write_lat"])):
        for tool in tools:
            del fleet.hosts[name].tools[tool]
    world = World().verify(fleet)
    (finding,) = world.findings("fail")
    assert finding["hosts"] == ["gpu01", "gpu02"]
    assert not_ok(world) == everyone("untested", 2)
    assert world.report["layers"] == {"fabric": "fail", "gpudirect": "fail"}
    assert report_files(world.record)["bad-hosts.txt"] == "gpu01\ngpu02\n"


def test_a_host_without_a_partner_is_untested():
    world = World(lost_in_round={"gpu02": 1}).verify(make_fleet(2))
    assert not_ok(world) == everyone("untested", 2)
    assert [each["hosts"] for each in world.findings("skipped", "not_measured")] == [["gpu01"]]


@pytest.mark.parametrize("layers", ["gpu_peer", "gpudirect,nccl", "workload"])
def test_a_run_that_measured_nothing_is_no_pass(layers):
    fleet = make_fleet(layers=layers)
    for host in fleet.hosts.values():
        host.gpu = replace(host.gpu, gpus=[])
    world = World().verify(fleet)
    assert [each["check"] for each in world.findings("fail")] == ["not_measured"]
    assert not_ok(world) == everyone("untested")
    assert report_files(world.record)["good-hosts.txt"] is None


@pytest.mark.parametrize("layers", ["fabric", "gpudirect", "nccl", "fabric,gpudirect,nccl"])
def test_link_errors_under_any_load_are_one_finding(layers):
    world = World(counters={PORT: {"symbol_error": 3}}).verify(make_fleet(layers=layers))
    assert [(each["layer"], each["check"]) for each in world.findings("fail")] == [
        (layers.split(",")[0], "link_errors")
    ]
    assert not_ok(world) == {"gpu02": "faulty"}
    assert world.report["hosts"]["gpu02"]["counter_changes"][PORT[1]] == {"symbol_error": 3 * world.session.rounds}
