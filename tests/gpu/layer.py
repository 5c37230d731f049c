"""The layer gpu_compute and its soak on this machine. An agent's orders run in this process, so no network is used."""

import asyncio
import json
import sys
from dataclasses import asdict, replace

from ansible_collections.gpufabric.nccl.plugins.module_utils._agent.orders import Orders
from ansible_collections.gpufabric.nccl.plugins.module_utils._host.gpu.devices import find_gpus
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.compute import BLAS
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import Gpu, GpuFacts
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.job_setup import JobSetup
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.jobs import JobResult, Turn
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.pci import PciDevice
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.probe import PROBE
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.tools import Tool, Toolbox
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.report import verify_report
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.run.session import Session
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._verify.schedule import run_layers
from tests.fleet_simulation import make_fleet


def verify_here(machine):
    """The host's network is a made-up one, so only what the report says of the GPUs is saved."""
    fleet = make_fleet(1, rails=0, layers="gpu_compute", soak_seconds=machine.soak_seconds, keep_output=True)
    fleet.findings.clear()
    (host,) = fleet.hosts.values()
    host.gpu, host.probe = _gpus(machine), machine.probe
    host.seen = replace(host.seen, driver=machine.driver.read_status())
    host.toolbox = Toolbox({PROBE: Tool(sys.executable), BLAS: Tool(machine.probe.blas.library)})
    orders = Orders(replace(host.command_lines, setup=JobSetup(arguments={PROBE: machine.probe_arguments})))
    orders.keep_text = True

    async def carry_out(jobs):
        given = ({"step": "run", "number": number, "command": asdict(job.client)} for number, job in enumerate(jobs))
        try:
            return await asyncio.gather(*map(orders.carry_out, given))
        finally:
            await orders.end_all()

    def conduct(_agents, jobs):
        return Turn([JobResult(answer.output) for answer in asyncio.run(carry_out(jobs))])

    session = Session(fleet, conduct, print)
    run_layers(session, fleet.options.layers)
    for name, text in session.outputs.items():
        machine.save(f"layer-{name}", text)
    report = verify_report(session, None).as_json()
    kept = {key: report[key] for key in ("verdict", "version", "coverage", "findings", "results")}
    machine.save("layer.json", json.dumps(kept, indent=1))
    return report


def _gpus(machine):
    """A sandbox may have no sysfs for them."""
    devices = {device.address: device for device in find_gpus()}
    gpus = []
    for address, identity in machine.identities.items():
        device = devices.get(address) or PciDevice(address, [address], vendor_id=machine.driver.vendor.pci_vendor_id)
        gpus.append(Gpu(device, **vars(identity)))
    return GpuFacts(gpus)
