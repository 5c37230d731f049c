"""python -m tests.lab demo | up LAYOUT HOSTS FOLDER | down FOLDER"""

from __future__ import annotations

import os
import shutil
import signal
import sys
import time
from pathlib import Path

from .lab import REPOSITORY, Lab
from .layout import load_layout

HELD_LAB_SECONDS = 1800
QUIET = {"show": True, "environment": {"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "false"}}


def demo():
    with Lab(load_layout("demo")) as lab:
        before = bootstrap_lines(lab)
        announce("Provisioning four lab hosts")
        provisioned = lab.provision(**QUIET)
        for title, lines in (("before", before), ("after", bootstrap_lines(lab))):
            print(f"What the real libnccl picks {title} provisioning:", *lines, "", sep="\n")
        for name in ("/etc/nccl.conf", "/etc/gpufabric/container.env"):
            print(f"--- gpu03:{name}\n{lab['gpu03'].path(name).read_text()}")

        announce("Verifying every layer. Open MPI and SSH are real; stand-ins play the GPU and RDMA tools")
        healthy = lab.verify(**QUIET)

        announce("Slowing the cable of gpu02 to 100 Mb/s, and verifying TCP alone with the real iperf3")
        lab.shape("gpu02", "ens1np0", 100)
        lab.write_inventory(nccl_config_settings={"NCCL_IB_DISABLE": 1})
        slowed = lab.verify(layers="fabric", seconds=1, tcp_min_gbit_s=0.5, **QUIET)

        shutil.copytree(lab.directory / "reports", REPOSITORY / "reports", dirs_exist_ok=True)
    as_planned = (provisioned.code, healthy.code, slowed.blamed()) == (0, 0, [("tcp_bandwidth", "gpu02", "ens1np0")])
    outcome = "That last failure was the planted one." if as_planned else "The demo did not go as planned."
    announce(f"{outcome} The lab is gone. Open reports/verify.html")
    return 0 if as_planned else 1


def announce(text):
    print(f"\n=== {text}.\n", flush=True)


def bootstrap_lines(lab):
    return [f"  {host.name}: {host.nccl_log().partition('Using ')[2].partition('<')[0]}" for host in lab]


def up(layout, hosts, folder):
    """Start a lab that outlives this command, for molecule."""
    ready, announce = os.pipe()
    if os.fork():
        os.close(announce)
        return 0 if os.read(ready, 1) else 1
    os.setsid()
    with (Path(folder).parent / "lab.log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    with Lab(load_layout(layout, hosts=int(hosts))) as lab:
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
    sys.exit({"demo": demo, "up": up, "down": down}[sys.argv[1]](*sys.argv[2:]))
