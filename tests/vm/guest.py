"""Starts QEMU guests and runs commands in them.

Guest `vmN` has `data0` (192.168.100.N/24, with `rxe0`), `data1` (192.168.101.N/24, with `rxe1`), the unconnected
`spare0` and `spare1` (down until a test raises them), and `mgmt0` (10.0.N.15/24), which carries only SSH.
"""

from __future__ import annotations

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.vm import machine
from tests.vm.image import cached_image
from tests.vm.machine import GPU_BRIDGES, GPUS, OTHER_BRIDGE
from tests.vm.process import running, tail

__all__ = ["GPUS", "GPU_BRIDGES", "OTHER_BRIDGE", "STUB_PEERMEM", "WORKING_PEERMEM", "Cluster", "Guest", "cluster"]

WORKING_PEERMEM = "/opt/standin/working/nvidia-peermem.ko"
STUB_PEERMEM = "/opt/standin/stub/nvidia-peermem.ko"

MAX_GUESTS = 3
BOOT_TIMEOUT_SECONDS = 600
COMMAND_TIMEOUT_SECONDS = 300
SWITCH_TIMEOUT_SECONDS = 30
QEMU_LOG = "qemu.log"
SSH_OPTIONS = (
    # The user's own configuration could send the connection elsewhere.
    *("-F", "/dev/null"),
    *("-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", "-o", "LogLevel=ERROR"),
    *("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"),
    # A guest that resets closes none of its connections.
    *("-o", "ServerAliveInterval=10", "-o", "ServerAliveCountMax=6"),
)


@dataclass(frozen=True)
class Guest:
    """A running guest. Its folder holds its disk overlay, `serial.log` and `qemu.log`."""

    name: str
    directory: Path
    port: int
    key: Path
    process: subprocess.Popen

    def run(
        self, command: str, check: bool = True, timeout: float = COMMAND_TIMEOUT_SECONDS
    ) -> subprocess.CompletedProcess[str]:
        """Run a shell command as root. Each call is a new login, so it sees the current PAM limits."""
        result = subprocess.run(
            ["ssh", *SSH_OPTIONS, "-i", str(self.key), "-p", str(self.port), "root@127.0.0.1", command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if check and result.returncode != 0:
            raise RuntimeError(f"{self.name}: `{command}` exited {result.returncode}\n{result.stdout}{result.stderr}")
        return result

    def reboot(self) -> None:
        """Reboot through the firmware and GRUB, and return when the guest is ready again."""
        previous = self.boot_id()
        # The connection may drop before the exit status arrives.
        self.run("systemctl reboot", check=False)
        self.wait_for_boot(previous)

    def wait_for_boot(self, previous: str | None = None) -> None:
        """Wait until a boot whose ID is not `previous` has finished."""
        probe = "cat /proc/sys/kernel/random/boot_id; systemctl is-system-running --wait"
        deadline = time.monotonic() + BOOT_TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            # QEMU accepts a connection even while the guest is down, and then leaves it hanging.
            with suppress(subprocess.TimeoutExpired):
                answer = self.run(probe, check=False, timeout=20).stdout.split()
                # A failed unit is for the test to judge.
                if answer[1:] in (["running"], ["degraded"]) and answer[0] != previous:
                    return
            time.sleep(1)
        logs = "\n".join(tail(self.directory / name) for name in (QEMU_LOG, machine.SERIAL_LOG))
        raise RuntimeError(f"{self.name} did not boot.\n{logs}")

    def boot_id(self) -> str:
        """A value that changes with every boot."""
        return self.run("cat /proc/sys/kernel/random/boot_id").stdout.strip()

    def acs_control(self, address: str) -> int:
        """The ACS control word of a PCI bridge."""
        return int(self.run(f"setpci -s {address} ECAP_ACS+0x6.w").stdout, 16)

    def iommu_type(self, address: str) -> str:
        """The type of a PCI device's IOMMU group, such as `DMA-FQ` or `identity`; empty with the IOMMU off."""
        script = f"cd /sys/bus/pci/devices/{address} && if [ -e iommu_group ]; then cat iommu_group/type; fi"
        return self.run(script).stdout.strip()


@dataclass(frozen=True)
class Cluster:
    guests: dict[str, Guest]
    inventory: Path


@contextmanager
def cluster(count: int, directory: Path) -> Iterator[Cluster]:
    """Boot fresh guests `vm1` to `vm<count>` at once, with their files in an empty directory, and kill them on exit."""
    if not 1 <= count <= MAX_GUESTS:
        raise ValueError(f"A cluster has 1 to {MAX_GUESTS} guests, not {count}.")
    image = cached_image()
    directory = directory.resolve()
    (directory / machine.SWITCH_FOLDER).mkdir(parents=True)
    key = (directory / machine.PUBLIC_KEY).with_suffix("")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", str(key)], check=True)

    with ExitStack() as stack:
        stack.enter_context(_switch(count, directory / machine.SWITCH_FOLDER))
        guests = [
            stack.enter_context(_guest(number, port, key, image, directory))
            for number, port in enumerate(_free_ports(count), start=1)
        ]
        for guest in guests:
            guest.wait_for_boot()
        inventory = directory / "inventory.json"
        inventory.write_text(json.dumps(_inventory(guests, key), indent=2))
        yield Cluster({guest.name: guest for guest in guests}, inventory)


@contextmanager
def _switch(count: int, directory: Path) -> Iterator[None]:
    sockets = [directory / machine.cable(number, nic) for number in range(1, count + 1) for nic in machine.DATA_NICS]
    with running(machine.switch_command(count), directory / QEMU_LOG) as process:
        # A guest tries each cable only once.
        deadline = time.monotonic() + SWITCH_TIMEOUT_SECONDS
        while not all(path.exists() for path in sockets):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The switch did not start.\n{tail(directory / QEMU_LOG)}")
            time.sleep(0.1)
        yield


@contextmanager
def _guest(number: int, port: int, key: Path, image: Path, parent: Path) -> Iterator[Guest]:
    name = f"vm{number}"
    directory = parent / name
    directory.mkdir()
    disk = directory / machine.DISK
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", "-b", str(image), "-F", "raw", str(disk)], check=True)
    with running(machine.guest_command(number, port), directory / QEMU_LOG) as process:
        yield Guest(name, directory, port, key, process)


def _free_ports(count: int) -> list[int]:
    """Hold all the ports at once, so that they differ."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _inventory(guests: list[Guest], key: Path) -> dict:
    return {
        "gpu_nodes": {
            "hosts": {guest.name: {"ansible_host": "127.0.0.1", "ansible_port": guest.port} for guest in guests},
            "vars": {
                "ansible_user": "root",
                "ansible_ssh_private_key_file": str(key),
                "ansible_python_interpreter": "/usr/bin/python3",
                "ansible_pipelining": True,
                "ansible_ssh_args": " ".join([*SSH_OPTIONS, "-o ControlMaster=auto -o ControlPersist=60s"]),
                "ansible_ssh_timeout": 30,
            },
        }
    }
