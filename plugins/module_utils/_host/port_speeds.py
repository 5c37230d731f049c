"""What libibverbs says that each RDMA port carries. Unlike sysfs, it adds up the planes or members behind a port."""

from __future__ import annotations

import re
import sys

from .._system.process import run

SECONDS = 20
# This runs in a process of its own, because it opens every adapter. Only recent releases of rdma-core have the call.
PROGRAM = """
import ctypes, itertools, sys

verbs = ctypes.CDLL("libibverbs.so.1")
pointer = ctypes.c_void_p
verbs.ibv_query_port_speed.argtypes = [pointer, ctypes.c_uint32, pointer]
verbs.ibv_get_device_list.restype = ctypes.POINTER(pointer)
verbs.ibv_get_device_name.argtypes, verbs.ibv_get_device_name.restype = [pointer], ctypes.c_char_p
verbs.ibv_open_device.argtypes, verbs.ibv_open_device.restype = [pointer], pointer

devices = itertools.takewhile(bool, verbs.ibv_get_device_list(None))
by_name = {verbs.ibv_get_device_name(device).decode(): device for device in devices}
for port in sys.argv[1:]:
    name, _, number = port.rpartition(":")
    context = name in by_name and verbs.ibv_open_device(by_name[name])
    speed = ctypes.c_uint64()
    if context and verbs.ibv_query_port_speed(context, int(number), ctypes.byref(speed)) == 0:
        print(port, speed.value, flush=True)
"""
UNITS_IN_A_GBIT = 10


def read_port_speeds(ports: list[str]) -> dict[str, float]:
    """Return the speeds in Gb/s of those ports that the library answers for."""
    if not ports:
        return {}
    answer = run([sys.executable, "-I", "-S", "-c", PROGRAM, *ports], SECONDS)
    speeds = re.findall(r"^(\S+) ([1-9]\d{0,5})$", answer.stdout, re.MULTILINE)
    return {port: int(speed) / UNITS_IN_A_GBIT for port, speed in speeds}
