"""Builds and caches the guests' Debian 12 disk. `python -m tests.vm.image` prints its path."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import struct
import tempfile
from pathlib import Path

from tests.vm.process import running, tail

HERE = Path(__file__).resolve().parent
RECIPE = ("image.py", "customize.sh", "rootfs", "standin")
PACKAGES = (
    *("linux-image-amd64", "initramfs-tools", "grub-pc-bin", "grub2-common", "e2fsprogs", "zstd"),
    *("systemd-sysv", "dbus", "udev", "kmod", "procps"),
    *("openssh-server", "libpam-modules", "sudo", "python3", "python3-apt"),
    *("rdma-core", "ibverbs-providers", "ibverbs-utils", "perftest", "iperf3"),
    *("ethtool", "iproute2", "iputils-ping", "pciutils"),
    # customize.sh removes these again, and the compiler with them.
    *("linux-headers-amd64", "make"),
)
# With all 4000 kernel modules, depmod takes half a minute under emulation.
DROPPED_MODULES = ("drivers/*", "fs/*", "sound/*")
KEPT_MODULES = (
    *("drivers/virtio/*", "drivers/block/virtio_blk.ko", "drivers/firmware/qemu_fw_cfg.ko", "drivers/vfio/*"),
    *("drivers/infiniband/core/*", "drivers/infiniband/sw/rxe/*"),
    *(f"drivers/net/{name}.ko" for name in ("virtio_net", "net_failover", "dummy", "macvlan", "tun", "veth", "vrf")),
    *("drivers/net/bonding/*", "drivers/net/vxlan/*"),
    *("fs/autofs/*", "fs/binfmt_misc.ko", "fs/configfs/*", "fs/ext4/*", "fs/jbd2/*", "fs/mbcache.ko", "fs/overlayfs/*"),
)
SECTOR_BYTES = 512
# GRUB's core goes in the gap before the partition.
PARTITION_START_BYTES = 1 << 20
PARTITION_BYTES = 2 << 30
STEP_TIMEOUT_SECONDS = 1800


def cached_image() -> Path:
    """The raw disk for the current recipe, built first if need be. Only building needs root."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "gpufabric-nccl"
    cache.mkdir(parents=True, exist_ok=True)
    image = cache / f"debian12-{_recipe_hash()}.raw"
    with (cache / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            with tempfile.TemporaryDirectory(prefix="build-", dir=cache) as work:
                _build(Path(work)).replace(image)
    return image


def _recipe_hash() -> str:
    digest = hashlib.sha256()
    for name in RECIPE:
        for path in [HERE / name, *sorted((HERE / name).rglob("*"))]:
            if path.is_file():
                digest.update(f"{path.relative_to(HERE)}\0{os.access(path, os.X_OK)}\0".encode())
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _build(work: Path) -> Path:
    if os.geteuid() != 0:
        raise PermissionError("Building the guest image needs root, to install packages in a chroot.")
    root, disk = work / "root", work / "disk.raw"
    _install_packages(root)
    _write_disk(root, disk)
    _install_grub(root, disk)
    disk.chmod(0o444)
    return disk


def _install_packages(root: Path) -> None:
    here = shlex.quote(str(HERE))
    command = [
        # Namespaces of its own, so that no mount or process is left behind if the build is interrupted.
        *("unshare", "--mount", "--pid", "--mount-proc", "--kill-child"),
        *("mmdebstrap", "--mode=root", "--variant=apt", "--architectures=amd64"),
        f"--include={','.join(PACKAGES)}",
        *(f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")),
        *(f"--dpkgopt=path-exclude=/lib/modules/*/kernel/{pattern}" for pattern in DROPPED_MODULES),
        *(f"--dpkgopt=path-include=/lib/modules/*/kernel/{pattern}" for pattern in KEPT_MODULES),
        "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",
        # Before the kernel builds its initramfs, and without the owner and modes of the checkout.
        f'--essential-hook=tar -C {here}/rootfs -c --mode=u=rwX,go=rX . | tar -C "$1" -xp --no-same-owner',
        f'--customize-hook=cp -r {here}/standin {here}/customize.sh "$1/tmp"',
        '--customize-hook=chroot "$1" sh /tmp/customize.sh',
        *("bookworm", str(root)),
    ]
    _run(command, root.parent / "mmdebstrap.log")


def _write_disk(root: Path, disk: Path) -> None:
    """One bootable Linux partition, filled without a loop device."""
    first, count = PARTITION_START_BYTES // SECTOR_BYTES, PARTITION_BYTES // SECTOR_BYTES
    partition = struct.pack("<B3xB3xII", 0x80, 0x83, first, count)
    with disk.open("wb") as file:
        file.write(bytes(446) + partition.ljust(64, b"\0") + b"\x55\xaa")
        file.truncate(PARTITION_START_BYTES + PARTITION_BYTES)
    options = f"offset={PARTITION_START_BYTES},lazy_itable_init=0"
    command = ["mke2fs", "-t", "ext4", "-E", options, "-d", str(root), str(disk), f"{PARTITION_BYTES >> 10}k"]
    _run(command, disk.parent / "mke2fs.log")


def _install_grub(root: Path, disk: Path) -> None:
    """Boot the kernel directly, once, so that the guest's own tools write the boot sector and grub.cfg."""
    arguments = (
        "root=/dev/vda1 console=ttyS0 quiet panic=-1 mitigations=off norandmaps "
        "systemd.run=/usr/local/sbin/lab-install-grub "
        "systemd.run_success_action=poweroff systemd.run_failure_action=poweroff"
    )
    command = [
        *("qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-m", "1G", "-no-reboot"),
        *("-nodefaults", "-display", "none", "-serial", "stdio"),
        *("-drive", f"file={disk.name},format=raw,if=virtio"),
        *("-kernel", str(root / "vmlinuz"), "-initrd", str(root / "initrd.img"), "-append", arguments),
    ]
    log = disk.parent / "first-boot.log"
    _run(command, log)
    if b"GRUB is installed" not in log.read_bytes():
        raise RuntimeError(f"The guest could not install GRUB.\n{tail(log)}")


def _run(command: list[str], log: Path) -> None:
    with running(command, log) as process:
        if process.wait(STEP_TIMEOUT_SECONDS) != 0:
            raise RuntimeError(f"Building the guest image failed.\n{tail(log)}")


if __name__ == "__main__":
    print(cached_image())
