"""A cluster of lab hosts, cabled to bridges in a hub namespace that has no way out."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from .host import NODE_PYTHON, Host
from .layout import Layout

REPOSITORY = Path(__file__).resolve().parents[2]
# Another folder's ansible-playbook runs the same tests on another version of Ansible.
ANSIBLE_BIN = Path(os.environ.get("GPUFABRIC_ANSIBLE_BIN", Path(sys.executable).parent))
CABLED_KINDS = ("nic", "veth")


@dataclass
class Run:
    code: int
    output: str
    report: dict | None

    def findings(self, status=None, check=None):
        return [
            finding
            for finding in self.report["findings"]
            if status in (None, finding["status"]) and check in (None, finding["check"])
        ]

    def blamed(self):
        return [(finding["check"], finding["host"], finding["device"]) for finding in self.findings("fail")]

    @property
    def changed(self):
        return any(" changed=0 " not in line for line in self.output.splitlines() if " : ok=" in line)


def run_playbook(playbook, inventory, directory, *arguments, variables=None, prefix=(), environment=None, show=False):
    kind = next((kind for kind in ("verify", "tune", "inspect") if kind in Path(playbook).name), "provision")
    report = directory / "reports" / f"{kind}.json"
    command = [*prefix, ANSIBLE_BIN / "ansible-playbook", "-i", inventory, playbook, *arguments]
    done = subprocess.run(
        [*map(str, command), "-e", json.dumps(variables or {})],
        cwd=directory,
        env=ansible_environment(directory) | (environment or {}),
        stdin=subprocess.DEVNULL,
        stdout=None if show else subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1800,
        check=False,
    )
    print(done.stdout or "")
    return Run(done.returncode, done.stdout or "", json.loads(report.read_text()) if report.exists() else None)


def wait_for(condition, seconds=120, pause=0.1):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("What the test waits for did not happen.")
        time.sleep(pause)


def write_play(directory, **play):
    """A user's own playbook, and the environment in which it finds the collection."""
    path = directory / "own.yml"
    path.write_text(json.dumps([{"hosts": "gpu_nodes", "gather_facts": False, **play}]))
    return path, {"ANSIBLE_COLLECTIONS_PATH": str(REPOSITORY / "collections")}


def ansible_environment(directory):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return inherited | {"ANSIBLE_HOME": str(directory / "ansible"), "LC_ALL": "C.UTF-8"}


class Lab:
    def __init__(self, layout: Layout):
        if os.geteuid() != 0:
            raise RuntimeError("The lab makes namespaces, which needs root.")
        self.layout = layout
        # Not under pytest's folder: SSH control sockets need a short path.
        self.directory = Path(tempfile.mkdtemp(prefix="gpufabric-lab-", dir="/tmp"))
        self.inventory = self.directory / "inventory.json"
        self.hosts: dict[str, Host] = {}
        self._hub = None

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for host in self.hosts.values():
            host.stop()
        if self._hub:
            self._hub.communicate()
        # SSH removes its control sockets at the same time.
        shutil.rmtree(self.directory, ignore_errors=True)

    def __getitem__(self, name):
        return self.hosts[name]

    def __iter__(self):
        return iter(self.hosts.values())

    @property
    def in_hub(self):
        if self._hub.poll() is not None:
            raise RuntimeError("The lab's hub has ended.")
        return ["nsenter", "-t", str(self._hub.pid), "-n"]

    def hub(self, script):
        subprocess.run([*self.in_hub, "sh", "-ec", script], check=True)

    def provision(self, *arguments, show=False, environment=None, **variables):
        return self._playbook(REPOSITORY / "provision-gpu-nodes.yml", arguments, variables, environment, show)

    def verify(self, *arguments, show=False, environment=None, **variables):
        """The variables go without their prefix."""
        variables = {f"fabric_verify_{name}": value for name, value in variables.items()}
        return self._playbook(REPOSITORY / "verify-gpu-nodes.yml", arguments, variables, environment, show)

    def inspect(self, *arguments, seconds=2, show=False, environment=None, **variables):
        variables = {"job_inspect_seconds": seconds, **variables}
        return self._playbook(REPOSITORY / "inspect-gpu-job.yml", arguments, variables, environment, show)

    def tune(self, **variables):
        return self._playbook(REPOSITORY / "tune-nccl.yml", (), variables, None, show=False)

    def drain(self, *arguments, show=False, environment=None, **variables):
        """The variables go without their prefix."""
        variables = {f"node_drain_{name}": value for name, value in variables.items()}
        return self._playbook(REPOSITORY / "drain-gpu-nodes.yml", arguments, variables, environment, show)

    def installed(self, playbook, collections, **variables):
        """Run a playbook by its full name, from a collection that is installed in that folder."""
        return self._playbook(playbook, (), variables, {"ANSIBLE_COLLECTIONS_PATH": str(collections)}, show=False)

    def start_playbook(self, name, *arguments):
        """Returns at once. The process leads a group of its own, which a test can interrupt as a terminal would."""
        # A shell's background job ignores SIGINT, and so would its children.
        prefix = [*self.in_hub, "env", "--default-signal=INT"]
        command = [*prefix, ANSIBLE_BIN / "ansible-playbook", "-i", self.inventory, REPOSITORY / name, *arguments]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        environment = ansible_environment(self.directory) | {"PYTHONUNBUFFERED": "1"}
        return subprocess.Popen(command, cwd=self.directory, env=environment, start_new_session=True, **options)

    def report(self, name):
        return self.directory / "reports" / name

    def shape(self, host, interface, mbit_s):
        """Slow a cable in both directions."""
        rate = f"root tbf rate {mbit_s}mbit burst 256k latency 50ms"
        self.hub(f"tc qdisc replace dev {self._cable(host, interface)} {rate}")
        self[host].run(f"tc qdisc replace dev {interface} {rate}")

    def play(self, *arguments, **play):
        path, environment = write_play(self.directory, **play)
        return self._playbook(path, arguments, {}, environment, show=False)

    def cut(self, host, interface):
        """Traffic stops, but the host still sees a carrier."""
        self.hub(f"ip link set dev {self._cable(host, interface)} nomaster")

    def write_inventory(self, unreachable=(), **group_variables):
        hosts = {}
        for name, host in self.hosts.items():
            proxy = " ".join([*host.enter, "/usr/sbin/sshd -i -f /etc/lab/sshd_config"])
            proxy_option = f"-o 'ProxyCommand={'false' if name in unreachable else proxy}'"
            control = f"-o ControlPath={self.directory}/{name}{'-lost' if name in unreachable else ''}-%r"
            own = {"ansible_ssh_common_args": f"{proxy_option} {control}", **host.spec.get("vars", {})}
            hosts[host.spec.get("inventory_name", name)] = own
        variables = {
            "ansible_user": "root",
            "ansible_python_interpreter": "/opt/python/bin/python3" if NODE_PYTHON else "/usr/bin/python3",
            "ansible_pipelining": True,
            "ansible_ssh_private_key_file": str(self.directory / "key"),
            "ansible_ssh_args": "-F /dev/null -o ControlMaster=auto -o ControlPersist=600 -o StrictHostKeyChecking=no "
            "-o UserKnownHostsFile=/dev/null -o LogLevel=ERROR -o KexAlgorithms=curve25519-sha256",
            "fabric_plan_probe_timeout_seconds": 2,
        }
        self.inventory.write_text(json.dumps({"gpu_nodes": {"hosts": hosts, "vars": variables | group_variables}}))

    def _playbook(self, path, arguments, variables, environment, show):
        options = {"variables": variables, "prefix": self.in_hub, "environment": environment, "show": show}
        return run_playbook(path, self.inventory, self.directory, *arguments, **options)

    def _cable(self, host, interface):
        return f"{host}.{list(self.layout.hosts[host]['interfaces']).index(interface)}"

    def _start(self):
        key = self.directory / "key"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        hub = ["unshare", "--net", "sh", "-c", "echo ready; cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._hub = subprocess.Popen(hub, start_new_session=True, **pipes)
        if self._hub.stdout.readline() != "ready\n":
            raise RuntimeError("The lab's hub did not start.")
        for name, spec in self.layout.hosts.items():
            self.hosts[name] = Host(name, spec, self.directory / name, key)
        for host in self:
            host.wait_until_ready()
        self.hub("sysctl -qw net.ipv4.ip_forward=1 net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.default.rp_filter=0")
        subprocess.run([*self.in_hub, "ip", "-batch", "-"], input="\n".join(self._wiring()), text=True, check=True)
        for host in self:
            host.configure_network()
        self._wait_for_carriers()
        self.write_inventory()

    def _wiring(self):
        cables = [
            (host, name, interface.get("network"))
            for host in self
            for name, interface in host.spec.get("interfaces", {}).items()
            if interface.get("kind", "nic") in CABLED_KINDS
        ]
        for network in sorted({network for _, _, network in cables if network}):
            yield f"link add name {network} up mtu 9000 type bridge mcast_snooping 0"
            yield from (f"address add {address} dev {network}" for address in self.layout.router.get(network, []))
        for host, name, network in cables:
            cable = self._cable(host.name, name)
            yield f"link add name {cable} mtu 9000 type veth peer name {name} netns {host.pid}"
            yield f"link set dev {cable} up" + (f" master {network}" if network else "")

    def _wait_for_carriers(self):
        """The kernel announces a new link's carrier up to a second late."""
        deadline = time.monotonic() + 10
        for host in self:
            cabled = {name for name, each in host.spec.get("interfaces", {}).items() if "network" in each}
            while time.monotonic() < deadline:
                links = json.loads(host.run("ip -json link show up").stdout)
                if all(each["operstate"] == "UP" for each in links if each.get("ifname") in cabled):
                    break
                time.sleep(0.1)
