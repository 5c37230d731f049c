"""What nvidia-smi and nvbandwidth would print on a made-up host: an H100 server, unless a test says otherwise.

`faults` may hold, of what the machine is:
  gpu_model, driver, memory_mib, pcie_generation, all_nvlinks, nvlink_gbyte_s (as printed), host_gbyte_s, peer_gbyte_s,
  fabric_state (None without a fabric), clique (a cluster's UUID, a dot and a clique's number), mig
and of what is wrong with it, where a GPU is named by its index:
  nvlinks {GPU: count}, nvlink_errors_on GPU, nvlink_error (a counter's name), nvlink_error_count, slow_gpu GPU,
  slow_pair [GPU, GPU], slow_host_copy GPU, health {GPU: changes to HEALTHY}
"""

import json

DRIVER = "570.86.15"
MODEL = "NVIDIA H100 80GB HBM3"
NVLINKS, NVLINK_GBYTE_S, PEER_GBYTE_S, HOST_GBYTE_S = 18, 26.562, 376.0, 55.0
NO_CLIQUE = "00000000-0000-0000-0000-000000000000.0"
COUNTERS = ("Replay Errors", "Recovery Errors", "CRC Errors")
THROTTLES = ("sw_power_cap", "hw_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown", "sw_thermal_slowdown")
HEALTHY = {
    "recovery_action": "None",
    "uncorrectable": 0,
    "old_uncorrectable": 0,
    "remap_pending": "No",
    "remap_failure": "No",
    "fabric_bandwidth": "N/A",
    "throttles": [],
    "use_percent": 0,
    "clock_mhz": 345,
    "power_w": 69,
}
GPU_XML = """<gpu id="{bus_id}"><product_name>{model}</product_name><serial>{serial}</serial><uuid>{uuid}</uuid>
<mig_mode><current_mig>{mig}</current_mig></mig_mode>
<gpu_recovery_action>{recovery_action}</gpu_recovery_action>
<fabric><state>{state}</state><status>{status}</status><cliqueId>{clique}</cliqueId><clusterUuid>{cluster}</clusterUuid>
<health><bandwidth>{fabric_bandwidth}</bandwidth></health></fabric>
<pci><pci_gpu_link_info>
<pcie_gen><max_link_gen>{generation}</max_link_gen><current_link_gen>{generation}</current_link_gen></pcie_gen>
<link_widths><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link_widths>
</pci_gpu_link_info><replay_counter>0</replay_counter></pci>
<clocks_event_reasons>{reasons}</clocks_event_reasons>
<ecc_errors><volatile><dram_uncorrectable>{uncorrectable}</dram_uncorrectable></volatile>
<aggregate><dram_uncorrectable>{old_uncorrectable}</dram_uncorrectable></aggregate></ecc_errors>
<remapped_rows><remapped_row_pending>{remap_pending}</remapped_row_pending>
<remapped_row_failure>{remap_failure}</remapped_row_failure></remapped_rows>
<utilization><gpu_util>{use_percent} %</gpu_util></utilization><clocks><sm_clock>{clock_mhz} MHz</sm_clock></clocks>
<gpu_power_readings><power_draw>{power_w:.2f} W</power_draw><current_power_limit>700.00 W</current_power_limit>
</gpu_power_readings>
<fb_memory_usage><total>{memory} MiB</total><free>{free} MiB</free></fb_memory_usage></gpu>"""


def gpu_output(addresses, faults):
    """By the name of the file from which the stand-in answers."""
    host = _Host(addresses, faults)
    return {
        "query": host.query(),
        "fields": host.fields(),
        "status": host.status(),
        "topology": host.matrix(host.path),
        "p2p": host.matrix(lambda *_: "OK"),
        "nvlinks": host.per_gpu(host.link_speeds),
        "nvlink-errors": nvlink_errors(addresses, faults, 0),
        "nvlink-errors-after": nvlink_errors(addresses, faults, 1),
        "nvbandwidth": host.nvbandwidth(),
    }


def nvlink_errors(addresses, faults, loads):
    """`nvidia-smi nvlink -e`, after so many runs of a benchmark."""
    host = _Host(addresses, faults)
    faulty = (faults.get("nvlink_errors_on"), 0, faults.get("nvlink_error", "Replay Errors"))

    def counters(gpu):
        for link in range(host.ports):
            for name in COUNTERS:
                count = loads * faults.get("nvlink_error_count", 7) if (gpu, link, name) == faulty else 0
                yield f"Link {link}: {name}: {count}"

    return host.per_gpu(counters)


class _Host:
    def __init__(self, addresses, faults):
        self.addresses, self.faults = addresses, faults
        self.gpus = range(len(addresses))
        self.model, self.driver = faults.get("gpu_model", MODEL), faults.get("driver", DRIVER)
        healthy_links = faults.get("all_nvlinks", NVLINKS)
        self.ports = healthy_links or NVLINKS
        self.links = [self.of_gpu("nvlinks", gpu, healthy_links) for gpu in self.gpus]

    def of_gpu(self, fault, gpu, default):
        """JSON turns an index into text."""
        by_gpu = self.faults.get(fault, {})
        return by_gpu.get(gpu, by_gpu.get(str(gpu), default))

    def bus_id(self, gpu):
        return self.addresses[gpu].upper().zfill(16)

    def uuid(self, gpu):
        return f"GPU-{self.addresses[gpu]}"

    def query(self):
        return "\n".join(f"{self.bus_id(gpu)}, {self.model}, {self.uuid(gpu)}, {self.driver}" for gpu in self.gpus)

    def fields(self):
        """All that can be queried, under a line of names."""
        rows = []
        for gpu in self.gpus:
            health, state = self.health(gpu), self.faults.get("fabric_state", "Completed")
            row = {
                "pci.bus_id": self.bus_id(gpu),
                "name": self.model,
                "uuid": self.uuid(gpu),
                "driver_version": self.driver,
                "temperature.gpu": 33,
                "ecc.errors.uncorrected.volatile.total": health["uncorrectable"],
                "ecc.mode.current": "Enabled",
                "mig.mode.current": "Enabled" if self.faults.get("mig") else "Disabled",
                "retired_pages.pending": "[N/A]",
                "fabric.state": state or "N/A",
                "fabric.status": "Success" if state == "Completed" else "N/A",
                "remapped_rows.pending": health["remap_pending"],
                "remapped_rows.failure": health["remap_failure"],
            }
            for name in THROTTLES:
                row[f"clocks_throttle_reasons.{name}"] = "Active" if name in health["throttles"] else "Not Active"
            if health["recovery_action"] != "N/A":
                row["gpu_recovery_action"] = health["recovery_action"]
            rows.append(row)
        names = [name for name in next(iter(rows), {}) if all(name in row for row in rows)]
        return "\n".join([", ".join(names), *(", ".join(str(row[name]) for name in names) for row in rows)])

    def path(self, row, column):
        count = min(self.links[row], self.links[column])
        return f"NV{count}" if count else "PHB"

    def matrix(self, cell):
        lines = ["".join(f"\tGPU{gpu}" for gpu in self.gpus)]
        for row in self.gpus:
            cells = [" X " if row == column else cell(row, column) for column in self.gpus]
            lines.append("\t".join([f"GPU{row}", *cells]))
        return "\n".join([*lines, "", "Legend:"])

    def per_gpu(self, lines_of):
        lines = []
        for gpu in self.gpus:
            lines.append(f"GPU {gpu}: {self.model} (UUID: {self.uuid(gpu)})")
            lines += [f"\t {line}" for line in lines_of(gpu)]
        return "\n".join(lines)

    def link_speeds(self, gpu):
        speed = f"{self.faults.get('nvlink_gbyte_s', NVLINK_GBYTE_S)} GB/s"
        return [f"Link {link}: {speed if link < self.links[gpu] else '<inactive>'}" for link in range(self.ports)]

    def health(self, gpu):
        hot = {"throttles": ["sw_thermal_slowdown"]} if self.faults.get("slow_gpu") == gpu else {}
        return HEALTHY | hot | self.of_gpu("health", gpu, {})

    def status(self):
        versions = f"<driver_version>{self.driver}</driver_version><cuda_version>12.8</cuda_version>"
        gpus = "".join(map(self.gpu_xml, self.gpus))
        return f'<?xml version="1.0" ?>\n<nvidia_smi_log>{versions}{gpus}</nvidia_smi_log>'

    def gpu_xml(self, gpu):
        health, state = self.health(gpu), self.faults.get("fabric_state", "Completed")
        cluster, clique = self.faults.get("clique", NO_CLIQUE).split(".")
        memory = self.faults.get("memory_mib", 81559)
        reasons = ""
        for name in THROTTLES:
            tag = f"clocks_event_reason_{name}"
            reasons += f"<{tag}>{'Active' if name in health['throttles'] else 'Not Active'}</{tag}>"
        return GPU_XML.format(
            bus_id=self.bus_id(gpu),
            model=self.model,
            serial=1650000000000 + gpu,
            uuid=self.uuid(gpu),
            mig="Enabled" if self.faults.get("mig") else "Disabled",
            state=state or "N/A",
            status="Success" if state == "Completed" else "N/A",
            cluster=cluster,
            clique=clique,
            generation=self.faults.get("pcie_generation", 5),
            reasons=reasons,
            memory=memory,
            free=memory - 469,
            **health,
        )

    def peer_copy(self, row, column):
        if row == column:
            return "N/A"
        slow = self.faults.get("slow_gpu") in (row, column) or sorted((row, column)) == self.faults.get("slow_pair")
        return str(self.faults.get("peer_gbyte_s", PEER_GBYTE_S) * (0.5 if slow else 1))

    def host_copy(self, gpu):
        slow = self.faults.get("slow_host_copy") == gpu
        return str(self.faults.get("host_gbyte_s", HOST_GBYTE_S) * (0.5 if slow else 1))

    def nvbandwidth(self):
        with_host = [[self.host_copy(gpu) for gpu in self.gpus]]
        with_peers = [[self.peer_copy(row, column) for column in self.gpus] for row in self.gpus]
        matrices = {
            "host_to_device_memcpy_ce": with_host,
            "device_to_host_memcpy_ce": with_host,
            "device_to_device_memcpy_read_ce": with_peers,
            "device_to_device_memcpy_write_ce": with_peers,
        }
        cases = [{"name": name, "status": "Passed", "bandwidth_matrix": rows} for name, rows in matrices.items()]
        devices = [f"{gpu}: {self.model} ({self.bus_id(gpu).lower()[:-2]}): (host)" for gpu in self.gpus]
        document = {"version": "v0.8", "GPU Device list": devices, "testcases": cases}
        return json.dumps({"nvbandwidth": document}, indent=1)
