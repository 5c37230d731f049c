"""The probe's copies between a host's memory and its GPUs, and among them."""

from __future__ import annotations

from .....module_utils._model.jobs import Command, Output
from .....module_utils._model.probe import PROBE
from ...fleet import Host
from ...run.session import Session
from ..copier import Copier, Rates
from ..fault import Fault
from .faults import HostRun, find_fault
from .orders import TOOL, Member, every_gpu, probe_command, repetition

# This is the time to open the GPUs. Each pair then moves 7 GB, which takes a second on the slowest PCIe link.
START_UP_SECONDS = 120
PAIR_SECONDS = 5


class BuiltinCopier(Copier):
    tool = TOOL
    needs = PROBE

    def command(self, host: Host) -> Command:
        seconds = START_UP_SECONDS + PAIR_SECONDS * len(host.gpu.gpus) ** 2
        return probe_command(Member(host, every_gpu(host), {}), ["copies"], seconds)

    def read(self, host: Host, output: Output) -> Rates | Fault:
        run = HostRun.of(host, output)
        if fault := find_fault([run], self.command(host).seconds):
            return fault
        places = {address: place for place, address in enumerate(every_gpu(host))}
        if {rate.gpu for rate in run.workers[0].copies if not rate.peer} != places.keys():
            return Fault(error="the probe's report does not cover every GPU")
        rates = Rates(with_host=[0.0] * len(places), with_peer={})
        for rate in run.workers[0].copies:
            gbyte_s = round(rate.gbyte_s, 2) if rate.gbyte_s else None
            if rate.peer:
                rates.with_peer[places[rate.gpu], places[rate.peer]] = gbyte_s
            else:
                rates.with_host[places[rate.gpu]] = gbyte_s or 0.0
        return rates

    def repetition(self, session: Session, host: Host) -> str:
        return repetition([host], "gpu_peer")
