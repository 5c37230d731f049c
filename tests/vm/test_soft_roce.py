"""The real perftest between three guests."""

import pytest

from tests.vm.guest import cluster

# Emulated CPUs move a few hundred Mb/s at best, and unevenly.
OPTIONS = {"layers": "fabric", "write_min_gbit_s": 0.015, "seconds": 3}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with cluster(3, tmp_path_factory.mktemp("guests")) as started:
        yield started


@pytest.fixture
def verify(lab, ansible):
    return lambda: ansible(
        lab, "verify-gpu-nodes.yml", **{f"fabric_verify_{name}": value for name, value in OPTIONS.items()}
    )


def ports_that_meet_the_limit(run):
    """Emulated ports share this machine's CPUs, so a healthy one may lag the others and get a warning."""
    results = [each for each in run.report["results"] if each["test"] == "write_bandwidth"]
    return sum(each["status"] != "fail" and (each["value"] or 0) >= each["limit"] for each in results)


def test_a_healthy_fabric_passes(lab, verify):
    run = verify()
    assert run.code == 0
    assert ports_that_meet_the_limit(run) == 6
    assert (
        sum(each["details"]["p99_us"] >= each["value"] > 0 for each in run.report["results"] if each["unit"] == "us")
        == 6
    )
    assert "NCCL_CROSS_NIC" in run.findings("warn", "cross_rail")[0]["remedy"]
    assert [vm.run("pgrep 'ib_write|python'", check=False).stdout for vm in lab.guests.values()] == [""] * 3


def test_a_throttled_port_and_a_dead_one_are_named(lab, verify):
    lab.guests["vm2"].run("tc qdisc add dev data0 root tbf rate 5mbit burst 32k limit 4m")
    lab.guests["vm3"].run("ip link set data1 down")
    run = verify()
    assert run.code != 0
    assert set(run.blamed()) == {("write_bandwidth", "vm2", "rxe0:1"), ("rdma_port", "vm3", "rxe1:1")}
    assert ports_that_meet_the_limit(run) == 4
