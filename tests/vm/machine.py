"""The emulated hardware: QEMU command lines for a guest and for the switch between guests.

Paths are relative to each process's own folder, because a Unix socket's path holds only 107 bytes.
"""

from __future__ import annotations

GPU_BRIDGES = ("0000:00:10.0", "0000:00:11.0")
OTHER_BRIDGE = "0000:00:12.0"
# The firmware numbers the buses in the order of their bridges.
GPUS = ("0000:01:00.0", "0000:02:00.0")

DATA_NICS = ("data0", "data1")
SPARE_NICS = ("spare0", "spare1")
NICS = ("mgmt0", *DATA_NICS, *SPARE_NICS)

DISK = "disk.qcow2"
SERIAL_LOG = "serial.log"
PUBLIC_KEY = "id_ed25519.pub"
SWITCH_FOLDER = "switch"

_QEMU = ("qemu-system-x86_64", "-nodefaults", "-display", "none")


def guest_command(number: int, ssh_port: int) -> list[str]:
    return [
        *_QEMU,
        *("-machine", "q35", "-accel", "tcg", "-m", "1G"),
        # An Intel CPU to match the IOMMU, so without the model's AMD virtualisation flag.
        *("-cpu", "qemu64,vendor=GenuineIntel,svm=off"),
        # The IOMMU must come before the devices that it covers.
        *("-device", "intel-iommu,intremap=on"),
        *("-serial", f"file:{SERIAL_LOG}"),
        *("-drive", f"id=disk,file={DISK},format=qcow2,if=none,cache=unsafe"),
        *("-device", "virtio-blk-pci,drive=disk,bootindex=0"),
        *("-fw_cfg", f"name=opt/lab/number,string={number}"),
        *("-fw_cfg", f"name=opt/lab/key,file=../{PUBLIC_KEY}"),
        *_nics(number, ssh_port),
        *_bridges(),
    ]


def switch_command(count: int) -> list[str]:
    """A QEMU with no machine, only a hub for each data network, so that no guest depends on another being up."""
    command = [*_QEMU, "-machine", "none"]
    for hub, nic in enumerate(DATA_NICS):
        for number in range(1, count + 1):
            name = cable(number, nic)
            command += ["-netdev", f"stream,id={name},server=on,addr.type=unix,addr.path={name}"]
            command += ["-netdev", f"hubport,id={name}-port,hubid={hub},netdev={name}"]
    return command


def cable(number: int, nic: str) -> str:
    """The name of the switch's socket for one NIC of one guest."""
    return f"vm{number}-{nic}"


def _nics(number: int, ssh_port: int) -> list[str]:
    # A subnet for each guest: equal addresses would look like a clash, and one subnet like a shared network.
    subnet = f"10.0.{number}"
    forward = f"tcp:127.0.0.1:{ssh_port}-{subnet}.15:22"
    backends = {"mgmt0": f"user,restrict=on,ipv6=off,net={subnet}.0/24,hostfwd={forward}"}
    for nic in DATA_NICS:
        backends[nic] = f"stream,server=off,addr.type=unix,addr.path=../{SWITCH_FOLDER}/{cable(number, nic)}"
    for hub, nic in enumerate(SPARE_NICS):
        # A hub with no other port gives carrier and leads nowhere.
        backends[nic] = f"hubport,hubid={hub}"

    arguments = []
    for position, nic in enumerate(NICS):
        mac = f"52:54:00:00:{position:02x}:{number:02x}"
        # Without these two, virtio reports no link speed, and neither does a bond on top of it.
        link = "speed=1000,duplex=full" if nic == "mgmt0" else "speed=10000,duplex=full"
        arguments += ["-netdev", f"{backends[nic]},id={nic}"]
        arguments += ["-device", f"virtio-net-pci,netdev={nic},mac={mac},{link},romfile="]
    return arguments


def _bridges() -> list[str]:
    devices = {**dict.fromkeys(GPU_BRIDGES, "edu"), OTHER_BRIDGE: "pci-testdev"}
    arguments = []
    for chassis, (address, device) in enumerate(devices.items(), start=1):
        slot = address.rpartition(":")[2]
        arguments += ["-device", f"pcie-root-port,id=bridge{chassis},chassis={chassis},addr={slot}"]
        arguments += ["-device", f"{device},bus=bridge{chassis}"]
    return arguments
