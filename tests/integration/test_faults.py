"""Whatever goes wrong, each file is whole, the report is true, nothing keeps running and the next run succeeds."""

import json
import os
import signal
import time

import pytest

from tests.lab.lab import wait_for
from tests.lab.terminal import press_ctrl_c

VENDOR = "NCCL_DEBUG=WARN\n"
WITH_VENDOR = {"files": {"/etc/nccl.conf": VENDOR}}
# Ansible starts it once for each module. Its host dies with the call that /run/lab/calls/left counts down to.
DOOMED_PYTHON = """#!/bin/sh
read -r left </run/lab/calls/left; echo $((left - 1)) >/run/lab/calls/left
[ "$left" != 1 ] || kill -KILL -1
exec /usr/bin/python3 "$@"
"""
# Whatever the earlier calls left running is gone.
REBOOTING_PYTHON = """#!/bin/sh
for id in $(ps -C python3 -o pid=); do kill -KILL $id; done
exec /usr/bin/python3 "$@"
"""
# The faketime command would wait for the listener to end.
LATE_PYTHON = """#!/bin/sh
LD_PRELOAD='/usr/$LIB/faketime/libfaketime.so.1' FAKETIME=+7m DONT_FAKE_MONOTONIC=0 exec /usr/bin/python3 "$@"
"""
KNOCK = """
import socket, subprocess
for line in subprocess.check_output(["ss", "-Hltn"], text=True).splitlines():
    address, _, port = line.split()[3].rpartition(":")
    with socket.create_connection((address, int(port))) as connection:
        connection.sendall(b"GET / HTTP/1.0\\r\\n" * 2000)
    print(port)
"""


def is_whole(host):
    text = host.path("/etc/nccl.conf").read_text()
    return text == VENDOR or (text.startswith("# BEGIN gpufabric") and text.endswith(f"# END gpufabric.nccl\n{VENDOR}"))


def until_output(process, words):
    assert any(words in line for line in process.stdout)


@pytest.mark.parametrize("moment", ["probe", "writes"])
@pytest.mark.long
def test_the_controller_is_killed(start_lab, moment):
    lab = start_lab("one_nic", hosts=3, every_host=WITH_VENDOR)
    original = [host.snapshot() for host in lab]
    process = lab.start_playbook("provision-gpu-nodes.yml", "--forks=1", "-efabric_plan_listen_seconds=20")
    if moment == "probe":
        until_output(process, "Probe the peers")
    else:
        wait_for(lambda: lab["gpu01"].path("/var/lib/gpufabric").exists(), pause=0.001)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert all(map(is_whole, lab))
    assert "did not finish" in lab.report("provision.json").read_text()
    assert lab.provision().code == lab.provision(gpufabric_state="absent").code == 0
    wait_for(lambda: not any(host.leftovers() for host in lab), 25)
    assert [host.snapshot() for host in lab] == original


@pytest.mark.long
def test_ctrl_c_at_each_step(start_lab):
    lab = start_lab("one_nic", hosts=2, every_host=WITH_VENDOR)
    original = [host.snapshot() for host in lab]
    steps = lab.provision("--check").output.count("\nTASK [")
    # The first step is what replaces the last report.
    for step in range(2, steps + 1):
        process = lab.start_playbook("provision-gpu-nodes.yml", "-efabric_plan_listen_seconds=120")
        for _ in range(step):
            until_output(process, "TASK [")
        time.sleep(0.3)
        press_ctrl_c(process)
        process.communicate()
        assert all(map(is_whole, lab))
        if json.loads(lab.report("provision.json").read_text())["verdict"] == "pass":
            assert all("NCCL_SOCKET_IFNAME" in host.settings() for host in lab)
    assert lab.provision().code == 0
    assert lab.provision(gpufabric_state="absent").code == 0
    wait_for(lambda: not any(host.leftovers() for host in lab), 150, pause=1)
    assert [host.snapshot() for host in lab] == original


@pytest.mark.long
def test_a_host_that_reboots_before_the_probes_fails_alone_and_not_for_its_network(start_lab):
    rebooting = {
        "files": {"/opt/rebooting": REBOOTING_PYTHON},
        "run": "chmod +x /opt/rebooting",
        "vars": {"ansible_python_interpreter": "/opt/rebooting"},
    }
    lab = start_lab("one_nic", hosts=3, every_host=WITH_VENDOR, gpu02=rebooting)
    run = lab.provision()
    (finding,) = run.findings("fail")
    assert finding["host"] == "gpu02"
    assert "listener" in finding["summary"]
    assert lab["gpu02"].path("/etc/nccl.conf").read_text() == VENDOR
    assert lab["gpu03"].settings()["NCCL_SOCKET_IFNAME"] == "=eth0"


def test_a_host_is_lost_at_each_stage_and_the_first_one_too(start_lab):
    # Each host's first call is the survey. The relay's second is the probes, and the later ones make the changes.
    stages = {"gpu01": 2, "gpu02": 1, "gpu03": 3}
    doomed = {"files": {"/opt/doomed": DOOMED_PYTHON}, "vars": {"ansible_python_interpreter": "/opt/doomed"}}
    changes = {
        name: doomed | {"run": f"chmod +x /opt/doomed; echo {left} >/run/lab/calls/left"}
        for name, left in stages.items()
    }
    lab = start_lab("one_nic", hosts=5, **changes)
    run = lab.provision()
    assert run.code != 0
    assert sorted(host for _, host, _ in run.blamed()) == list(stages)
    for name in ("gpu04", "gpu05"):
        assert lab[name].settings()["NCCL_SOCKET_IFNAME"] == "=eth0"
        assert lab[name].leftovers() == []


def test_sick_nodes(start_lab):
    unreadable = (
        "cd /sys/class/infiniband/mlx5_0; for f in fw_ver device/numa_node ports/1/counters/*; do rm $f; mkdir $f; done"
    )
    lab = start_lab(
        "verify",
        hosts=4,
        every_host=WITH_VENDOR | {"rdma": {"mlx5_1": None}},
        gpu01={"run": "mount -t tmpfs -o size=4k tmpfs /var/lib; head -c 4096 /dev/zero >/var/lib/filler"},
        gpu02={"run": "mount -o remount,ro /etc"},
        gpu03={
            "files": {"/opt/late": LATE_PYTHON},
            "run": "chmod +x /opt/late",
            "vars": {"ansible_python_interpreter": "/opt/late"},
        },
        gpu04={"run": unreadable},
    )
    assert float(lab["gpu03"].run("/opt/late -c 'import time; print(time.time())'").stdout) > time.time() + 400
    run = lab.provision()
    causes = {each["host"]: each["summary"] for each in run.findings("fail")}
    assert list(causes) == ["gpu01", "gpu02"]
    assert "No space" in causes["gpu01"]
    assert "Read-only" in causes["gpu02"]
    assert all(map(is_whole, lab))
    lab["gpu01"].run("umount /var/lib")
    lab["gpu02"].run("mount -o remount,rw /etc")
    assert lab.provision().code == 0
    verified = lab.verify(layers="platform,fabric")
    assert [(each["check"], each["host"]) for each in verified.findings("fail")] == [("counters", "gpu04")]
    assert verified.report["hosts"]["gpu04"]["disposition"] == "untested"


@pytest.mark.long
def test_a_hanging_nvidia_smi_is_reported_and_ended(start_lab):
    lab = start_lab("one_nic", hosts=2, gpu02={"files": {"/etc/lab/nvidia-smi.hangs": ""}})
    run = lab.provision()
    (warning,) = run.findings("warn", "nvidia_smi")
    assert run.code == 0
    assert warning["host"] == "gpu02"
    assert "did not finish" in warning["summary"]
    assert lab["gpu02"].leftovers() == []


@pytest.mark.long
def test_runs_that_overlap_and_a_stranger_on_our_ports(start_lab):
    lab = start_lab("verify", hosts=2, every_host=WITH_VENDOR | {"sshd": False, "rdma": {"mlx5_1": None}})
    original = [host.snapshot() for host in lab]
    for playbook, moment in (
        ("provision-gpu-nodes.yml", "Probe the peers"),
        ("verify-gpu-nodes.yml", "Put the load"),
    ):
        runs = [
            lab.start_playbook(playbook, f"-egpufabric_report_dir={name}", "-efabric_verify_layers=fabric")
            for name in "ab"
        ]
        until_output(runs[0], moment)
        assert lab["gpu01"].run("python3 -", stdin=KNOCK, check=False).stdout
        outputs = [run.communicate()[0] for run in runs]
        assert [run.returncode for run in runs] == [0, 0], outputs
    assert [json.loads((lab.directory / name / "verify.json").read_text())["verdict"] for name in "ab"] == ["pass"] * 2
    assert lab.provision(gpufabric_state="absent").code == 0
    assert [host.snapshot() for host in lab] == original
    assert [host.leftovers() for host in lab] == [[], []]


@pytest.mark.long
def test_sudo_without_pipelining_with_tags_and_names_unlike_the_hosts_own(start_lab):
    user = [
        "useradd -m -p '*' ann; echo 'ann ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ann",
        "install -d -o ann /home/ann/.ssh; install -m 600 -o ann /etc/lab/key /home/ann/.ssh/id_ed25519",
    ]
    names = ["10.9.9.1", "node-2.rack.example.org"]
    lab = start_lab(
        "verify",
        hosts=2,
        every_host={"run": user},
        gpu01={"inventory_name": names[0]},
        gpu02={"inventory_name": names[1]},
    )
    lab.write_inventory(ansible_user="ann", ansible_pipelining=False)
    assert lab.provision("--tags", "nccl_config").code == 0
    assert lab["gpu01"].path("/etc/gpufabric").exists()
    assert not lab["gpu01"].path("/etc/modules-load.d/gpufabric-nvidia-peermem.conf").exists()
    stubborn = {
        "workload_command": "trap '' TERM; exec sleep 300",
        "workload_pattern": "(.)",
        "workload_timeout_seconds": 1,
    }
    run = lab.verify("--tags", "nothing", layers="nccl,workload", **stubborn)
    assert run.blamed() == [("workload", None, None)]
    assert run.findings("fail")[0]["hosts"] == names
    assert len(run.findings("pass", "nccl_pairs")) == 2
    assert lab["gpu02"].calls("nccl-tests")[-1]["uid"] != 0
    assert [host.leftovers() for host in lab] == [[], []]
