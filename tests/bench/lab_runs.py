"""The playbooks on lab hosts, with default forks and pipelining."""

import statistics
import subprocess
import time
from pathlib import Path

from tests.lab.lab import ANSIBLE_BIN, Lab, ansible_environment
from tests.lab.layout import load_layout


def provision():
    for size in (8, 32, 80):
        with Lab(load_layout("demo", hosts=size)) as lab:
            unit = ping_seconds(lab)
            seconds, peak, _ = watched(lab, "provision-gpu-nodes.yml")
        print(
            f"provision, {size} hosts: {seconds:.1f} s, {seconds / unit:.1f} pings of {unit:.1f} s, {peak:.0f} MB",
            flush=True,
        )


def verify():
    for size in (8, 32):
        with Lab(load_layout("one_nic", hosts=size, every_host={"interfaces": {"eth0": {"speed": 0.1}}})) as lab:
            for host in lab.hosts:
                lab.shape(host, "eth0", 100)
            ping_seconds(lab)
            seconds, _, measuring = watched(lab, "verify-gpu-nodes.yml", "-efabric_verify_layers=platform,fabric")
        print(
            f"verify, {size} hosts: {seconds:.1f} s, {measuring:.1f} measuring, {seconds - measuring:.1f} overhead",
            flush=True,
        )


def ping_seconds(lab):
    command = [*lab.in_hub, ANSIBLE_BIN / "ansible", "-i", lab.inventory, "gpu_nodes", "-m", "ping"]
    times = []
    for _ in range(4):
        start = time.monotonic()
        subprocess.run(
            command, env=ansible_environment(lab.directory), capture_output=True, stdin=subprocess.DEVNULL, check=True
        )
        times.append(time.monotonic() - start)
    # The first opens the SSH connections.
    return statistics.median(times[1:])


def watched(lab, *arguments):
    """The wall time, the peak memory of Ansible's main process in MB, and the time from the first round to the last."""
    start, peak, marks = time.monotonic(), 0, []
    process = lab.start_playbook(*arguments)
    for line in process.stdout:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = max(peak, int(status.partition("VmHWM:")[2].partition("kB")[0] or 0) / 1000)
        marks += [time.monotonic()] * (line.startswith("Expected time") or "Keep the result]" in line)
    if process.wait():
        raise RuntimeError(f"A timed run failed: {arguments}")
    return time.monotonic() - start, peak, marks[1] - marks[0] if marks else 0
