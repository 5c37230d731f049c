"""A verification that is disturbed: its report stays true, and what it started ends."""

import json
import shutil
import subprocess
import time

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import IDLE_SECONDS
from tests.lab.lab import REPOSITORY, Run, wait_for
from tests.lab.terminal import press_ctrl_c

ONE_RAIL = {"sshd": False, "rdma": {"mlx5_1": None}}
FABRIC = {"layers": "fabric", "seconds": 1, "timeout_seconds": 20}
# It runs on every host until the test lets it go.
HELD_WORKLOAD = {
    "layers": "workload",
    "workload_command": "touch /tmp/began; until test -e /tmp/go; do sleep 1; done; echo 1",
    "workload_pattern": r"(\d)",
    "workload_max": 2,
    "workload_timeout_seconds": 600,
}
# Ansible starts it once for each module.
FREEZING_PYTHON = """#!/bin/sh
if [ -e /run/lab/calls/ib_write_bw ]; then echo $$ >/run/lab/calls/frozen; kill -STOP $$; fi
exec /usr/bin/python3 "$@"
"""
CLOCK_SOURCE = REPOSITORY / "tests/lab/settable_clock.c"
DAY = 86400
FILL = "for d in {}; do mount -t tmpfs -o size=8k tmpfs $d; cat /dev/zero >$d/filler || true; done"


def with_python(script):
    return {
        "files": {"/opt/python3": script},
        "run": "chmod +x /opt/python3",
        "vars": {"ansible_python_interpreter": "/opt/python3"},
    }


def start(lab, directory="reports", **variables):
    variables = {f"fabric_verify_{name}": value for name, value in variables.items()}
    return lab.start_playbook("verify-gpu-nodes.yml", "-e", json.dumps(variables | {"gpufabric_report_dir": directory}))


def finish(lab, process, directory="reports"):
    with process:
        output = process.stdout.read()
    print(output)
    return Run(process.returncode, output, json.loads((lab.directory / directory / "verify.json").read_text()))


def pythons(host, *, detached):
    """The ids of its agents, or of the modules that Ansible is running."""
    rows = [line.split() for line in host.run("ps -C python3 -o pid=,ppid=,stat=", check=False).stdout.splitlines()]
    return " ".join(pid for pid, parent, state in rows if (parent == "1") == detached and state[0] != "Z")


def wait_until_nothing_runs(hosts, seconds=30):
    wait_for(lambda: not any(host.leftovers() for host in hosts), seconds, pause=1)


def ssh_clients(lab):
    """Those of the lab's controller, without the masters that Ansible keeps."""
    lines = subprocess.check_output(["ps", "-ww", "-eo", "args="], text=True).splitlines()
    return [line for line in lines if line.startswith("ssh ") and str(lab.directory) in line]


def assert_only_it_is_untested(run, name):
    assert run.code != 0
    assert {host for _, host, _ in run.blamed()} == {name}
    dispositions = {host: entry["disposition"] for host, entry in run.report["hosts"].items()}
    assert dispositions == dict.fromkeys(dispositions, "ok") | {name: "untested"}


def test_ctrl_c_ends_the_load_at_once(start_lab):
    lab = start_lab("verify", hosts=2, every_host=ONE_RAIL)
    process = start(lab, **HELD_WORKLOAD)
    wait_for(lambda: all(host.path("/tmp/began").exists() for host in lab), 300)
    press_ctrl_c(process)
    assert finish(lab, process).report["finished"] is False
    # Only the idle agents are left.
    wait_for(lambda: all(host.leftovers() == ["python3"] for host in lab), 30, pause=1)


@pytest.mark.parametrize("victim", ["gpu01", pytest.param("gpu03", marks=pytest.mark.long)], ids=["conductor", "other"])
def test_a_host_reboots(start_lab, victim):
    lab = start_lab("verify", every_host=ONE_RAIL)
    process = start(lab, **FABRIC)
    assert any(line.startswith("fabric, round 2:") for line in process.stdout)
    wait_for(lambda: pythons(lab["gpu01"], detached=False), pause=0.01)
    ours = "ps -C python3,timeout,ib_write_bw,ib_write_lat -o pid="
    lab[victim].run(f"kill -KILL $({ours})", check=False)
    run = finish(lab, process)
    assert_only_it_is_untested(run, victim)
    assert "fabric, round 1:" not in run.output
    wait_until_nothing_runs(lab)


@pytest.mark.long
def test_the_conductor_freezes_between_turns(start_lab):
    lab = start_lab("verify", every_host=ONE_RAIL, gpu01=with_python(FREEZING_PYTHON))
    run = finish(lab, start(lab, **FABRIC))
    assert_only_it_is_untested(run, "gpu01")
    assert "did not answer within" in run.findings("fail")[0]["summary"]
    assert ssh_clients(lab) == []
    lab["gpu01"].run("kill -CONT $(cat /run/lab/calls/frozen)")
    wait_until_nothing_runs(lab)


@pytest.mark.long
def test_the_conductor_freezes_within_a_turn(start_lab):
    hanging = {"faults": {"ports": {"mlx5_0": {"hangs": True}}}}
    lab = start_lab("verify", every_host=ONE_RAIL, gpu02=hanging)
    process = start(lab, **FABRIC)
    wait_for(lambda: lab["gpu02"].calls("ib_write_bw"), 300)
    conductor = pythons(lab["gpu01"], detached=False)
    lab["gpu01"].run(f"kill -STOP {conductor}")
    lab["gpu02"].set_faults()
    assert_only_it_is_untested(finish(lab, process), "gpu01")
    lab["gpu01"].run(f"kill -CONT {conductor}")
    wait_until_nothing_runs(lab)


@pytest.mark.long
def test_an_agent_freezes(start_lab):
    lab = start_lab("verify", every_host=ONE_RAIL)
    process = start(lab, **FABRIC)
    wait_for(lambda: lab["gpu03"].calls("ib_write_bw"), 300)
    agent = pythons(lab["gpu03"], detached=True)
    lab["gpu03"].run(f"kill -STOP {agent}")
    assert_only_it_is_untested(finish(lab, process), "gpu03")
    wait_until_nothing_runs([lab["gpu01"], lab["gpu02"], lab["gpu04"]])
    wait_for(lambda: lab["gpu03"].leftovers() == ["python3"], 60, pause=1)

    lab["gpu03"].run(f"kill -CONT {agent}")
    assert lab.verify(**FABRIC).code == 0
    wait_until_nothing_runs(lab, IDLE_SECONDS + 30)


@pytest.mark.long
def test_the_conductor_goes_on_when_its_disk_fills(start_lab):
    lab = start_lab("verify", every_host=ONE_RAIL)
    process = start(lab, **FABRIC)
    wait_for(lambda: lab["gpu01"].calls("ib_write_bw"), 300)
    lab["gpu01"].run(FILL.format("/tmp /var/tmp /root"))
    run = finish(lab, process)
    assert run.code == 0
    assert "is given up" not in run.output
    wait_until_nothing_runs(lab)


@pytest.mark.long
def test_an_archive_that_does_not_fit_is_removed(start_lab, tmp_path):
    small_disk = {"run": "mount -t tmpfs -o size=64k tmpfs /var/tmp"}
    lab = start_lab("verify", hosts=3, every_host=ONE_RAIL, gpu02=small_disk)
    (tmp_path / "tool").write_bytes(bytes(2**20))
    subprocess.run(["tar", "-cf", "tools.tar", "tool"], cwd=tmp_path, check=True)
    run = lab.verify(tool_archive=str(tmp_path / "tools.tar"), **FABRIC)
    assert_only_it_is_untested(run, "gpu02")
    assert "tar: tool: Wrote only" in run.findings("fail")[0]["summary"]
    wait_until_nothing_runs(lab)
    assert [host.name for host in lab if list(host.path("/var/tmp").glob("gpufabric-*"))] == []


@pytest.mark.long
def test_clocks_jump_both_ways_on_the_nodes_and_the_controller(start_lab, monkeypatch):
    lab = start_lab("verify", hosts=3, every_host=ONE_RAIL | with_python(""))
    library, clock = lab.directory / "clock.so", lab.directory / "clock"
    subprocess.run(["gcc", "-shared", "-fPIC", f'-DCLOCK_FILE="{clock}"', "-o", library, CLOCK_SOURCE], check=True)
    for host in lab:
        host.path(str(lab.directory)).mkdir()
        shutil.copy(library, host.path(str(library)))
        host.path("/opt/python3").write_text(f'#!/bin/sh\nLD_PRELOAD={library} exec /usr/bin/python3 "$@"\n')
    clocks = [clock, *(host.path(str(clock)) for host in lab)]

    def set_clocks(days):
        for number, each in enumerate(clocks):
            each.write_text(str(days * DAY * (-1) ** number))

    days = 2
    set_clocks(days)
    assert float(lab["gpu02"].run("/opt/python3 -c 'import time; print(time.time())'").stdout) > time.time() + DAY
    with monkeypatch.context() as patch:
        patch.setenv("LD_PRELOAD", str(library))
        process = start(lab, **FABRIC)
    for line in process.stdout:
        print(line, end="")
        if line.startswith(("TASK", "fabric, round")):
            days = -days
            set_clocks(days)
    assert finish(lab, process).report["verdict"] == "pass"
    wait_until_nothing_runs(lab)


@pytest.mark.long
def test_a_second_run_leaves_the_hosts_to_the_first(start_lab):
    lab = start_lab("verify", hosts=3, every_host=ONE_RAIL)
    first = start(lab, "first", **HELD_WORKLOAD)
    wait_for(lambda: all(host.path("/tmp/began").exists() for host in lab), 300)
    second = lab.verify(**FABRIC)
    assert {finding["summary"] for finding in second.findings("fail")} == {"Another verification is using it."}
    assert {entry["disposition"] for entry in second.report["hosts"].values()} == {"untested"}
    for host in lab:
        assert host.calls("ib_write_bw") == []
        host.path("/tmp/go").touch()
    assert finish(lab, first, "first").code == 0
    wait_until_nothing_runs(lab)


@pytest.mark.long
def test_ctrl_c_at_each_step(start_lab):
    lab = start_lab("verify", hosts=2, every_host=ONE_RAIL)
    original = [host.snapshot() for host in lab]
    whole = lab.verify(**FABRIC)
    steps = whole.output.count("\nTASK [")
    # The first step is what replaces the last report.
    for step in range(2, steps + 1):
        process = start(lab, wait_seconds=60, **FABRIC)
        tasks = (line for line in process.stdout if line.startswith("TASK ["))
        begun = [next(tasks) for _ in range(step)]
        time.sleep(0.3)
        press_ctrl_c(process)
        report = finish(lab, process).report
        assert (report["verdict"] == "pass") == report["finished"]
        if report["finished"]:
            assert lab.report("good-hosts.txt").exists()
        # Once all is measured, the lists are written before the verdict.
        if not any("Put the load" in task for task in begun):
            assert not lab.report("good-hosts.txt").exists()
    assert lab.verify(**FABRIC).code == 0
    wait_until_nothing_runs(lab, IDLE_SECONDS + 30)
    assert [host.snapshot() for host in lab] == original
