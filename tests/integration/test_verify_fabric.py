"""The layers platform and fabric: with the real iperf3, and with a stand-in for perftest."""

import os
import signal

import pytest

from tests.lab.lab import wait_for

FABRIC = {"layers": "fabric", "seconds": 1, "timeout_seconds": 5}
PORT = "mlx5_0:1"


def slow(gbit_s, **more):
    return {"faults": {"ports": {"mlx5_0": {"gbit_s": gbit_s, **more}}}}


def listed(lab, name):
    return lab.report(f"{name}-hosts.txt").read_text().split() if lab.report(f"{name}-hosts.txt").exists() else None


def shaped_lab(start_lab, hosts):
    lab = start_lab("one_nic", hosts=hosts, every_host={"interfaces": {"eth0": {"speed": 0.2}}})
    for host in lab.hosts:
        lab.shape(host, "eth0", 200)
    return lab


@pytest.mark.long
def test_real_iperf3_on_seven_hosts_blames_the_shaped_link_and_not_its_partners(start_lab):
    lab = shaped_lab(start_lab, 7)
    lab.shape("gpu04", "eth0", 40)
    original = [host.snapshot() for host in lab]
    run = lab.verify("--forks", "5", layers="platform,fabric", seconds=1)
    assert run.code != 0
    assert run.blamed() == [("tcp_bandwidth", "gpu04", "eth0")]
    (finding,) = run.findings("fail")
    assert 30 < finding["measured"] * 1000 < 50
    assert finding["limit"] == 0.1
    assert finding["basis"] == "50 % of the link's 0.2 Gb/s"
    assert ["--server" in finding["commands"][0], "--client" in finding["commands"][1]] == [True, True]
    assert listed(lab, "bad") == ["gpu04"]
    assert len(listed(lab, "good")) == 6
    assert run.report["failing_layer"] == "fabric"
    assert run.output.index("Expected time") < run.output.index("fabric, round 1") < run.output.index("retesting gpu04")
    assert not run.changed
    assert [host.snapshot() for host in lab] == original
    assert [host.leftovers() for host in lab] == [[]] * 7

    lab.shape("gpu04", "eth0", 200)
    again = lab.verify("--limit", f"@{lab.report('bad-hosts.txt')},gpu01", layers="fabric", seconds=1)
    assert again.code == 0
    assert listed(lab, "good") == ["gpu01", "gpu04"]
    assert listed(lab, "bad") is None


@pytest.mark.long
def test_every_link_slowed_fails_against_its_baseline_while_meeting_the_limit(start_lab):
    # It takes three hosts to share a failure.
    lab = shaped_lab(start_lab, 3)
    options = {"layers": "fabric", "seconds": 1, "tcp_min_gbit_s": 0.05}
    assert lab.verify(**options).code == 0
    for host in lab.hosts:
        lab.shape(host, "eth0", 120)
    for _ in range(2):
        run = lab.verify(baseline="reports/verify.json", **options)
        assert run.code != 0
        assert run.blamed() == [("baseline", None, None)]
        assert len(run.findings("pass", "tcp_bandwidth")) == 3


@pytest.mark.long
def test_two_slow_neighbours_a_hang_and_rising_counters(start_lab):
    lab = start_lab(
        "verify",
        hosts=7,
        gpu01={"faults": {"ports": {"mlx5_1": {"hangs": True}}}},
        gpu03=slow(180),
        gpu04=slow(200),
        gpu05=slow(391, rising=["counters/symbol_error"]),
        gpu06=slow(391, rising=["hw_counters/packet_seq_err", "hw_counters/np_cnp_sent"]),
    )
    run = lab.verify(**FABRIC | {"timeout_seconds": 4})
    assert set(run.blamed()) == {
        ("write_bandwidth", "gpu01", "mlx5_1:1"),
        ("write_bandwidth", "gpu03", PORT),
        ("write_bandwidth", "gpu04", PORT),
        ("link_errors", "gpu05", PORT),
    }
    assert [(each["host"], each["device"]) for each in run.findings("warn", "packet_loss")] == [("gpu06", PORT)]
    assert run.report["hosts"]["gpu06"]["counter_changes"][PORT].keys() == {"packet_seq_err", "np_cnp_sent"}
    assert [host.leftovers() for host in lab] == [[]] * 7
    cpus = {(call["arguments"][1], *call["cpus"]) for call in lab["gpu02"].calls("ib_write_bw")}
    assert cpus == {("mlx5_0", 0), ("mlx5_1", 1)} or not {0, 1} <= os.sched_getaffinity(0)


@pytest.mark.long
def test_a_uniformly_slow_fleet(start_lab):
    run = start_lab("verify", hosts=3, every_host={"rdma": {"mlx5_1": None}, **slow(200)}).verify(**FABRIC)
    assert run.code != 0
    assert run.blamed() == [("write_bandwidth", None, None)]
    assert "The whole fleet" in run.findings("fail")[0]["summary"]


def test_each_hosts_own_trouble_fails_it_alone(start_lab):
    lab = start_lab(
        "verify",
        hosts=7,
        every_host={"rdma": {"mlx5_1": None}},
        gpu02={"standins": []},
        gpu03={"files": {"/etc/lab/compute-apps": "4242\n"}},
        gpu04=slow(391, prints_garbage=True),
        gpu05=slow(391, cannot_listen=True),
    )
    lab.write_inventory(unreachable=["gpu01"])
    run = lab.verify(**FABRIC)
    causes = {each["host"]: each["summary"] for each in run.findings("fail")}
    expected = {
        "gpu01": "could not reach",
        "gpu02": "was not found",
        "gpu03": "busy",
        "gpu04": "cannot be read",
        "gpu05": "could not listen",
    }
    assert {host: words for host, words in expected.items() if words in causes[host]} == expected
    assert len(run.findings("fail")) == 5
    assert listed(lab, "good") == ["gpu06", "gpu07"]
    assert lab["gpu03"].calls("ib_write_bw") == []
    assert lab.verify("--limit", "gpu03,gpu06", allow_busy="true", **FABRIC).code == 0


def test_b09_separate_roce_rails_are_found_and_each_port_uses_its_own_gid(start_lab):
    tools = {"standins": ["ib_write_bw", "ib_write_lat"]}
    lab = start_lab("roce", hosts=2, every_host=tools, gpu02={"rdma": {"mlx5_0": {"gid_index": 5}}})
    run = lab.verify(**FABRIC)
    assert run.code == 0
    assert "NCCL_CROSS_NIC" in run.findings("warn", "cross_rail")[0]["remedy"]
    arguments = [call["arguments"] for call in lab["gpu02"].calls("ib_write_bw")]
    assert {(each[1], each[each.index("-x") + 1]) for each in arguments} == {("mlx5_0", "5"), ("mlx5_1", "3")}


def test_platform_alone_loads_nothing_and_sees_drift_from_the_provisioned_plan(start_lab):
    lab = start_lab(
        "verify", hosts=3, gpu03={"faults": {"fabric_state": "In Progress"}, "files": {"/etc/lab/compute-apps": "1\n"}}
    )
    assert lab.provision().code == 0
    lab["gpu02"].run("sed -i '1i NCCL_SOCKET_IFNAME=docker0' /etc/nccl.conf")
    run = lab.verify(layers=["platform"])
    assert run.blamed() == [("nccl_settings", "gpu02", None), ("fabric_manager", "gpu03", None)]
    assert run.report["measurements"] == []


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"layers": "fabric,cables"}, "not 'cables'"),
        ({"write_min_gbit_s": "fast"}, "fabric_verify_write_min_gbit_s"),
        ({"baseline": "reports/verify.json"}, "is cut off, or is not JSON"),
    ],
)
def test_bad_input_is_an_error_before_any_load_and_leaves_no_stale_pass(start_lab, variables, message):
    lab = start_lab("verify", hosts=2)
    lab.report("").mkdir()
    for name in ("verify.json", "verify.xml", "good-hosts.txt"):
        lab.report(name).write_text('"stale"' if "baseline" not in variables else '"stale')
    process = lab.start_playbook(
        "verify-gpu-nodes.yml", *(f"-efabric_verify_{name}={value}" for name, value in variables.items())
    )
    assert message in process.communicate()[0]
    assert process.returncode != 0
    assert "<failure" in lab.report("verify.xml").read_text()
    assert listed(lab, "good") is None
    assert lab["gpu01"].calls("ib_write_bw") == []
    assert ("stale" in lab.report("verify.json").read_text()[:8]) == ("baseline" in variables)


@pytest.mark.parametrize("victim", ["gpu01", "gpu03"], ids=["the conductor", "another"])
@pytest.mark.long
def test_a_host_that_dies_in_mid_run_fails_alone(start_lab, victim):
    lab = start_lab("verify")
    process = lab.start_playbook("verify-gpu-nodes.yml", "-efabric_verify_layers=fabric")
    wait_for(lambda: lab[victim].calls("ib_write_lat"))
    lab.hosts.pop(victim).stop()
    output = process.communicate()[0]
    assert (process.returncode != 0, listed(lab, "bad"), len(listed(lab, "good"))) == (True, [victim], 3), output


@pytest.mark.long
def test_ctrl_c_ends_every_tool_by_its_deadline_and_the_next_run_passes(start_lab):
    lab = start_lab("verify", hosts=2, gpu01=slow(391, hangs=True))
    process = lab.start_playbook(
        "verify-gpu-nodes.yml", "-efabric_verify_layers=fabric", "-efabric_verify_timeout_seconds=6"
    )
    wait_for(lambda: all(host.calls("ib_write_bw") for host in lab))
    os.killpg(process.pid, signal.SIGINT)
    process.communicate()
    wait_for(lambda: not any("ib_write_bw" in host.leftovers() for host in lab), 15)
    assert "did not finish" in lab.report("verify.json").read_text()
    lab["gpu01"].set_faults()
    assert lab.verify(**FABRIC).code == 0
