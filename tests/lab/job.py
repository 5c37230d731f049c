"""A job on the real libnccl, with a rank on every GPU of a lab, or on the first few of each host."""

import signal
import subprocess
from pathlib import Path

from . import native

PROGRAM = (Path(__file__).parent / "rank.py").read_text()
# An H100 in training, at its power cap.
WORKING = {"use_percent": 100, "clock_mhz": 1755, "power_w": 690}


class Job:
    """It runs as an ordinary user, whom the inventory then logs in as."""

    def __init__(self, lab, user="tenant", gpus_per_host=None):
        self._lab, self._user = lab, user
        self.places = [(host, gpu) for host in lab for gpu in range(gpus_per_host or len(host.sysfs.gpus))]
        self.pids, self._processes = [], []

    def __enter__(self):
        for host in self._lab:
            native.prepare_for_real_nccl(host)
            self.show_gpus(host)
            host.run(f"id {self._user} || useradd -p '*' -d /tmp {self._user}")
            host.run("chmod 644 /etc/lab/key.pub; chmod 666 /dev/infiniband/*")
            host.run("mkdir -p /run/lab/calls; chmod 777 /run/lab/calls")
        self._lab.write_inventory(ansible_user=self._user)
        return self

    def __exit__(self, *_):
        for rank, process in enumerate(self._processes):
            with process:
                self.signal(rank, "KILL")
                # nsenter stops whenever its child does.
                process.send_signal(signal.SIGCONT)

    def start(self, environment=None):
        """`environment` has more variables for some ranks, by their numbers."""
        joining = []
        for rank, (host, gpu) in enumerate(self.places):
            variables = {"RANK": rank, "HOME": "/tmp", "HF_TOKEN": "hf_secret", **(environment or {}).get(rank, {})}
            as_user = ["setpriv", f"--reuid={self._user}", f"--regid={self._user}", "--clear-groups"]
            program = ["/usr/bin/python3", "-c", PROGRAM, str(len(self.places)), str(gpu), *joining]
            command = [
                *host.enter,
                *as_user,
                "env",
                "-i",
                *(f"{name}={each}" for name, each in variables.items()),
                *program,
            ]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
            self._processes.append(process)
            pid, unique_id = process.stdout.readline().split()
            self.pids.append(int(pid))
            joining = [unique_id]
            host.run(f"echo {pid} >>/etc/lab/compute-apps")
        for process in self._processes:
            assert process.stdout.readline() == "running\n"

    def show_gpus(self, host, changes=None):
        host.set_faults(health={gpu: WORKING | (changes or {}).get(gpu, {}) for gpu in range(len(host.sysfs.gpus))})

    def signal(self, rank, name):
        host, _ = self.places[rank]
        host.run(f"kill -{name} {self.pids[rank]}", check=False)
        if name == "KILL":
            host.run(f"sed -i /^{self.pids[rank]}$/d /etc/lab/compute-apps", check=False)

    def stop_at(self, rank, count):
        """The rank launches no more once it has launched so many."""
        self.places[rank][0].run(f"echo {count} >/tmp/stop-at-{rank}")
