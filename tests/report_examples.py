"""Reports of simulated clusters, for the tests of the page and for its pictures in the docs.

python -m tests.report_examples FOLDER writes the page of each, with pictures of its top and its heat map.
"""

import contextlib
import functools
import itertools
import json
import os
import random
import re
import shutil
import sys
import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pypdfium2
import pytest
from playwright.sync_api import sync_playwright

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.cabling import Neighbour
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.gpu import DriverStatus, GpuStatus
from ansible_collections.gpufabric.nccl.plugins.module_utils._model.rdma import Gid
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._report.page.page import html_page
from tests import simulation
from tests.firefox import FIREFOX, firefox_pdf
from tests.fleet_simulation import World, ib_host, make_fleet
from tests.report_records import as_record

LAYERS = "platform,gpu_peer,fabric,gpudirect,nccl"
RAILS = 8
MARKUP = '</title></script><!--<script>alert("x")</script><img src=x>&#=%\\\x1b[2J{{ 7*7 }}'
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
RUN_TIME = timedelta(minutes=4, seconds=12)


def cabled_fleet(size, *, hosts_in_rack=32, rails=RAILS, **variables):
    """Each rail of a rack has a leaf of its own, which the real planner discovers. Each rail has a GPU."""

    def build(number):
        host = ib_host(rails, gpus=rails)(number)
        rack, place = divmod(number - 1, hosts_in_rack)
        for rail, hca in enumerate(host.hcas.values()):
            leaf = f"leaf{rack + 1}-{rail}"
            hca.leaf = Neighbour(leaf, leaf, str(place + 1))
        return host

    plan = simulation.Simulation(simulation.hosts_of(size, build))
    return make_fleet(plan=plan, **{"layers": LAYERS, **variables})


def give_identities(fleet):
    """GUIDs for the ports and serial numbers for the GPUs, which end in the host's number and the part's."""
    for number, host in enumerate(fleet.hosts.values(), 1):
        for place, port in enumerate(host.rdma.ports):
            guid = f"a088:c203:{number:04}:{place:04}"
            host.rdma.ports[place] = replace(port, gids=[Gid(0, f"fe80:0000:0000:0000:{guid}")], adapter_guid=guid)
        addresses = [gpu.pci.address for gpu in host.gpu.gpus]
        gpus = [GpuStatus(address, serial=f"165292{number:04}{place:03}") for place, address in enumerate(addresses)]
        host.seen = replace(host.seen, driver=DriverStatus(gpus=gpus))
    return fleet


def report_of(world, fleet):
    report = world.verify(fleet).report
    started = datetime.fromisoformat(report["time"]) - RUN_TIME
    return report | {"started": started.isoformat()}


@functools.cache
def healthy():
    return report_of(World(noise=0.004), give_identities(cabled_fleet(8)))


@functools.cache
def faulty():
    fleet = give_identities(cabled_fleet(16))
    ports = fleet.hosts["gpu07"].rdma.ports
    ports[2] = replace(ports[2], firmware="28.36.1010")
    world = World(
        noise=0.004,
        ports={("gpu07", "mlx5_2:1"): 0.48, ("gpu03", "mlx5_5:1"): 0.94},
        latency={("gpu05", "mlx5_1:1"): 6.5},
        gpus={"gpu12": {"slow_gpu": 3}},
        counters={("gpu07", "mlx5_2:1"): {"symbol_error": 412}, ("gpu02", "mlx5_0:1"): {"port_xmit_wait": 90210}},
        collective=lambda hosts: 0.6 if hosts == ["gpu12"] else 1,
    )
    return report_of(world, fleet)


@functools.cache
def large():
    """512 hosts, with 40 slow ports here and there and every port of leaf6-3."""
    fleet, chance = give_identities(cabled_fleet(512)), random.Random(1)
    ports = list(itertools.product(fleet.hosts, fleet.hosts["gpu01"].rails_by_name))
    slow = {port: chance.uniform(0.3, 0.85) for port in chance.sample(ports, 40)}
    slow |= {(f"gpu{number}", "mlx5_3:1"): 0.5 for number in range(161, 193)}
    return report_of(World(noise=0.01, ports=slow), fleet)


def renamed(report, pattern, replacement):
    return json.loads(re.sub(pattern, replacement, json.dumps(report)))


def with_markup(report):
    """A host, a port and a switch whose names would be markup, if they were not text."""
    quoted = json.dumps(MARKUP)[1:-1]
    return renamed(report, "gpu07|mlx5_2|leaf1-2", lambda name: quoted + name[0])


@contextlib.contextmanager
def browser():
    """Chromium in a network namespace of its own, where it can reach nothing."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        wrapper = Path(folder) / "chromium"
        isolate = "unshare --net" if os.geteuid() == 0 else "unshare --net --map-root-user"
        wrapper.write_text(f'#!/bin/sh\nexec {isolate} {shutil.which("chromium")} "$@"\n')
        wrapper.chmod(0o755)
        yield playwright.chromium.launch(executable_path=wrapper)


def sheets_of(pdf):
    """The text of each sheet."""
    return [" ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in pypdfium2.PdfDocument(pdf)]


def firefox_sheets(path, address=""):
    if not FIREFOX:
        pytest.skip("Firefox is not installed")
    return sheets_of(firefox_pdf(path.as_uri() + address))


if __name__ == "__main__":
    with browser() as chromium:
        for example in (healthy, faulty, large):
            path = Path(sys.argv[1], f"{example.__name__}.html").resolve()
            path.write_text("".join(html_page(as_record(example()))), encoding="utf-8")
            page = chromium.new_page(viewport={"width": 1280, "height": 1000})
            page.goto(path.as_uri())
            page.screenshot(path=path.with_suffix(".png"))
            page.locator("#write_bandwidth").screenshot(path=path.with_name(f"{example.__name__}-map.png"))
