"""What NCCL's INFO lines say about one host."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from .output import printable

# Hidden: the job connected or only warned, and its log leaves out the INIT subsystem.
Startup = Literal["complete", "unfinished", "hidden"]
# Ranks that differ in one of these send messages of different sizes, or expect different connections.
SHARED_SETTINGS = (
    *("NCCL_PROTO", "NCCL_ALGO", "NCCL_BUFFSIZE", "NCCL_P2P_NET_CHUNKSIZE"),
    *("NCCL_NSOCKS_PERTHREAD", "NCCL_SOCKET_NTHREADS", "NCCL_IB_QPS_PER_CONNECTION"),
)
_MAX_ITEMS = 64
_MAX_SETTINGS = 256
# An alias has a colon in its name, and an IPv6 address has several. A link-local one ends in %name.
_ENDPOINT = re.compile(
    r"(?<![^\s\]])(?:\[\d+\])?([^\s:\[\]]{1,15}(?::\w{1,14}(?=:\d+\.))?):([0-9a-fA-F:.]{2,45})(?:%[^\s<]+)?<\d+>"
)
# A port may be followed by its rail, its plane or both, as in mlx5_0:1:0/IB and mlx5_0:1::0/IB.
_PORT = re.compile(r"(?<![\w.-])([\w.-]{1,64}:\d{1,3})(?::(?:-?\d{1,6})?){0,2}/(IB|RoCE)")
_DEVICES = re.compile(r"NET/(\w{1,40}) ?: Using ?(?=\[\d)")
_CHANNEL = re.compile(r" via NET/([^/]{1,40})/\d\S*")
_SETTING = re.compile(r"([NR]CCL_\w{1,60}) set (?:by environment )?to (\S{1,200})")
_NO_RDMA = re.compile(
    r"NET/IB ?: No device found|Failed to (?:open|load) libibverbs"
    r"|NET/OFI .*(?:No eligible providers|nitialization failed)"
)
# A default plugin that is simply absent is no failure. One that lacks a library or a symbol is.
_PLUGIN_FAILURE = re.compile(
    r"NET/Plugin ?: (?:Failed to find ncclNetPlugin symbol|.*(?:undefined symbol|version `\S+' not found)"
    r"|.*(?<![\w.-])lib(?![nr]ccl-net)[\w.+-]+: cannot open shared object)"
)
_PLUGIN_ABSENT = re.compile(r"NET/Plugin ?: .*(?:Could not find|No plugin found)")
_PROVIDER = re.compile(r"NET/OFI Selected [Pp]rovider is (\w{1,40})")
_NODES = re.compile(r" nNodes (\d{1,9}) ")
VERSION = re.compile(r"CCL version (?:: )?(\d{1,3}\.\d{1,3}\.\d{1,3})(?:\S*\+|-\w+:)")
# Lines of the INIT subsystem. A log that has them also has the line that ends the start-up.
_INIT_LINES = ("Bootstrap", "Using network", "cudaDriverVersion", "Trees ", "Setting affinity")
WORTH_READING = (*_INIT_LINES, "NET/", "NCCL", "RCCL", "Failed to ", "comm ", "MNNVL 1")


@dataclass(frozen=True)
class HostLog:
    # The interface of the set-up traffic: from the Bootstrap line or, where that is hidden, from a transport's.
    interface: str | None
    address: str | None
    bootstrap_interface: str | None
    socket_interfaces: list[str]
    # The network as NCCL names it. It is Socket if any process on the host used that.
    network: str | None
    ports: list[str]
    # The link layers are IB, RoCE or both.
    link_layers: list[str]
    # Whether any network channel uses GPUDirect, or could. None when the log does not say.
    gpudirect: bool | None
    version: str | None
    startup: Startup
    # Whether its job has other hosts. None when the log does not say.
    multi_node: bool | None
    # The line that says why RDMA was not used.
    no_rdma_reason: str | None
    # NCCL's variables, as it reported them.
    settings: dict[str, str]
    # libfabric's provider, such as efa. When it falls back to tcp or sockets, NCCL still names the network Libfabric.
    provider: str | None = None
    # The line that says why a network plugin that is installed, or was asked for, did not load.
    plugin_failure: str | None = None
    # NVLink joins its GPUs to those of other hosts.
    multi_node_nvlink: bool = False


class HostReader:
    def __init__(self) -> None:
        self.version: str | None = None
        self.lines = 0
        self.has_warning = False
        self.has_info = False
        self.shows_init = False
        self.has_started = False
        self.has_traffic = False
        self._bootstrap: tuple[str, str] | None = None
        self._transport_endpoint: tuple[str, str] | None = None
        self._socket_interfaces: list[str] = []
        self._ports: list[str] = []
        self._link_layers: list[str] = []
        self._used: list[str] = []
        self._offered: list[str] = []
        self._gpudirect: bool | None = None
        self._has_gpudirect_adapter: bool | None = None
        self._devices_read = ""
        self._nodes: int | None = None
        self._no_rdma_reason: str | None = None
        self._settings: dict[str, str] = {}
        self._provider: str | None = None
        self._plugin_failure: str | None = None
        self._plugin_absence: str | None = None
        self._multi_node_nvlink = False

    def read(self, message: str) -> None:
        if message.startswith(_INIT_LINES):
            self._read_init(message)
        elif message.startswith(("NET/", "Failed to ")):
            self._read_transport(message)
        elif message.startswith(("NCCL", "RCCL")):
            if version := VERSION.match(message, 1):
                self.version = self.version or version[1]
            elif (setting := _SETTING.match(message)) and len(self._settings) < _MAX_SETTINGS:
                self._settings.setdefault(setting[1], printable(setting[2].rstrip(".")))
        elif message.startswith("comm ") and (nodes := _NODES.search(message)):
            self._nodes = max(self._nodes or 0, int(nodes[1]))
        elif message.startswith("MNNVL 1"):
            self._multi_node_nvlink = True

    @property
    def address(self) -> str | None:
        endpoint = self._bootstrap or self._transport_endpoint
        return endpoint[1] if endpoint else None

    def absorb(self, torn: HostReader) -> None:
        """Fill this reader's gaps from what was read under a torn form of its host's name."""
        self._settings = torn._settings | self._settings
        for name, value in vars(torn).items():
            if not getattr(self, name) and value is not None:
                setattr(self, name, value)

    def finished(self, *, is_starting: bool) -> HostLog:
        interface, address = self._bootstrap or self._transport_endpoint or (None, None)
        network = "Socket" if "Socket" in self._used else next(iter(self._used + self._offered), None)
        asks_for_plugin = self._settings.get("NCCL_NET_PLUGIN", "none").lower() != "none"
        return HostLog(
            interface=interface,
            address=address,
            bootstrap_interface=self._bootstrap[0] if self._bootstrap else None,
            socket_interfaces=self._socket_interfaces,
            network=network,
            ports=self._ports,
            link_layers=self._link_layers,
            gpudirect=False if network == "Socket" else self._uses_gpudirect(),
            version=self.version,
            startup=self._startup(is_starting),
            multi_node=self._is_multi_node(),
            no_rdma_reason=self._no_rdma_reason,
            settings=self._settings,
            provider=self._provider,
            plugin_failure=self._plugin_failure or (self._plugin_absence if asks_for_plugin else None),
            multi_node_nvlink=self._multi_node_nvlink,
        )

    def read_channel(self, message: str) -> None:
        if channel := _CHANNEL.search(message):
            self.has_traffic = True
            self._gpudirect = self._gpudirect or "/GDRDMA" in channel.group()
            _note(self._used, channel[1])

    def read_warning(self, message: str) -> None:
        self.lines += 1
        self.has_warning = True
        if not self._no_rdma_reason and message.startswith(("NET/OFI", "Failed to ")) and _NO_RDMA.match(message[:200]):
            self._no_rdma_reason = printable(message[:200])

    def _startup(self, is_starting: bool) -> Startup:
        if self.has_started:
            return "unfinished" if is_starting else "complete"
        if not self.has_info or (self.has_traffic and not self.shows_init):
            return "hidden"
        return "unfinished"

    def _uses_gpudirect(self) -> bool | None:
        # From 2.22 a channel is connected, and logged, only when it is first used.
        if self._gpudirect is None and self._has_gpudirect_adapter is False and self._is_multi_node():
            return False
        return self._gpudirect

    def _is_multi_node(self) -> bool | None:
        if self._gpudirect is not None:
            return True
        return self._nodes > 1 if self._nodes else None

    def _read_init(self, message: str) -> None:
        self.shows_init = True
        if message.startswith("Using network "):
            _note(self._used, message.removeprefix("Using network ").strip()[:40])
        elif not self._bootstrap and message.startswith("Bootstrap") and (endpoint := _ENDPOINT.search(message)):
            self._bootstrap = (endpoint[1], endpoint[2])

    def _read_transport(self, message: str) -> None:
        # Every process on the host prints the same list.
        if message == self._devices_read:
            return
        if "Using" in message and (devices := _DEVICES.match(message)):
            self._devices_read = message
            _note(self._offered, devices[1])
            endpoints = _ENDPOINT.findall(message)
            self._transport_endpoint = self._transport_endpoint or next(iter(endpoints), None)
            if "Socket" in devices[1]:
                for name, _ in endpoints:
                    _note(self._socket_interfaces, name)
            for port, link_layer in _PORT.findall(message):
                _note(self._ports, port)
                _note(self._link_layers, link_layer)
        elif " GPU Direct RDMA " in message and " for HCA " in message:
            self._has_gpudirect_adapter = self._has_gpudirect_adapter or " Enabled " in message
        elif provider := _PROVIDER.match(message):
            self._provider = provider[1].lower()
        elif _NO_RDMA.match(message):
            self._no_rdma_reason = self._no_rdma_reason or printable(message[:200])
        elif _PLUGIN_FAILURE.match(message):
            self._plugin_failure = self._plugin_failure or printable(message[:200])
        elif _PLUGIN_ABSENT.match(message):
            self._plugin_absence = self._plugin_absence or printable(message[:200])


def _note(items: list[str], item: str) -> None:
    if item not in items and len(items) < _MAX_ITEMS:
        items.append(printable(item))
