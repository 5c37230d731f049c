"""python -m tests.lab demo | bench | up LAYOUT FOLDER | down FOLDER"""

from __future__ import annotations

import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from .lab import ANSIBLE_BIN, REPOSITORY, Lab, ansible_environment
from .layout import load_layout

HELD_LAB_SECONDS = 1800


def demo():
    with Lab(load_layout("demo")) as lab:
        before = bootstrap_lines(lab)
        run = lab.provision(show=True, environment={"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false"})
        for title, lines in (("before", before), ("after", bootstrap_lines(lab))):
            print(f"What the real libnccl picks {title} provisioning:", *lines, "", sep="\n")
        for name in ("/etc/nccl.conf", "/etc/gpufabric/container.env"):
            print(f"--- gpu03:{name}\n{lab['gpu03'].path(name).read_text()}")
        shutil.copytree(lab.directory / "reports", REPOSITORY / "reports", dirs_exist_ok=True)
        print("The lab is gone. Its report and Kubernetes manifests are in reports/.")
        return run.code


def bootstrap_lines(lab):
    return [f"  {host.name}: {host.nccl_log().partition('Using ')[2].partition('<')[0]}" for host in lab]


def bench():
    for size in (8, 32):
        with Lab(load_layout("demo", hosts=size)) as lab:
            ping = [*lab.in_hub, ANSIBLE_BIN / "ansible", "-i", lab.inventory, "gpu_nodes", "-m", "ping"]
            options = {"env": ansible_environment(lab.directory), "capture_output": True, "stdin": subprocess.DEVNULL}
            # The first ping opens the SSH connections.
            pings = [timed(subprocess.run, ping, check=False, **options) for _ in range(4)][1:]
            first, second = timed(lab.provision), timed(lab.provision)
        unit = statistics.median(pings)
        runs = f"first run {first:.1f} s ({first / unit:.1f} pings), second {second:.1f} s ({second / unit:.1f} pings)"
        print(f"{size} hosts: ping {unit:.1f} s, {runs}")


def timed(function, *arguments, **options):
    start = time.monotonic()
    with redirect_stdout(None):
        result = function(*arguments, **options)
    if getattr(result, "code", None) or getattr(result, "returncode", None):
        raise RuntimeError(f"A timed run failed: {result}")
    return time.monotonic() - start


def up(layout, folder):
    """Start a lab that outlives this command, for molecule."""
    ready, announce = os.pipe()
    if os.fork():
        os.close(announce)
        return 0 if os.read(ready, 1) else 1
    os.setsid()
    with (Path(folder).parent / "lab.log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    with Lab(load_layout(layout)) as lab:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        shutil.copy(lab.inventory, Path(folder) / "lab.yml")
        (Path(folder).parent / "lab.pid").write_text(str(os.getpid()))
        os.write(announce, b".")
        time.sleep(HELD_LAB_SECONDS)
    return 0


def down(folder):
    record = Path(folder).parent / "lab.pid"
    if record.exists():
        command = Path(f"/proc/{record.read_text()}/cmdline")
        if command.exists() and b"tests.lab" in command.read_bytes():
            os.kill(int(record.read_text()), signal.SIGTERM)
        record.unlink()
        (Path(folder) / "lab.yml").unlink(missing_ok=True)


if __name__ == "__main__":
    sys.exit({"demo": demo, "bench": bench, "up": up, "down": down}[sys.argv[1]](*sys.argv[2:]))
