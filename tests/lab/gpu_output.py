"""What nvidia-smi and nvbandwidth would print on a made-up H100 host, with the faults that a test asks for."""

import json

DRIVER = "570.86.15"
MODEL = "NVIDIA H100 80GB HBM3"
NVLINKS, PEER_GBYTE_S, HOST_GBYTE_S = 18, 376.0, 55.0


def gpu_output(addresses, faults):
    """By the name of the file from which the stand-in answers."""
    links = [
        faults.get("nvlinks", {}).get(index, faults.get("all_nvlinks", NVLINKS)) for index in range(len(addresses))
    ]
    names = [f"GPU{index}" for index in range(len(addresses))]
    titles = [f"GPU {index}: {MODEL} (UUID: GPU-{address})" for index, address in enumerate(addresses)]

    def matrix(cell):
        rows = [
            "\t".join([name, *(" X " if row == column else cell(row, column) for column in range(len(names)))])
            for row, name in enumerate(names)
        ]
        return "\n".join(["\t" + "\t".join(names), *rows, "", "Legend:"])

    def per_link(line):
        return "\n".join(
            f"{title}\n" + "\n".join(f"\t Link {n}: {line(gpu, n)}" for n in range(NVLINKS))
            for gpu, title in enumerate(titles)
        )

    def errors(count):
        return per_link(
            lambda gpu, link: f"CRC Errors: {count if (gpu, link) == (faults.get('nvlink_errors_on'), 0) else 0}"
        )

    return {
        "query": "\n".join(
            f"0000{address.upper()}, {MODEL}, GPU-{address}, {faults.get('driver', DRIVER)}" for address in addresses
        ),
        "status": _status(addresses, faults),
        "topology": matrix(lambda row, column: f"NV{count}" if (count := min(links[row], links[column])) else "PHB"),
        "p2p": matrix(lambda *_: "OK"),
        "nvlinks": per_link(lambda gpu, link: "26.562 GB/s" if link < links[gpu] else "<inactive>"),
        "nvlink-errors": errors(0),
        "nvlink-errors-after": errors(7),
        "nvbandwidth": _nvbandwidth(addresses, faults),
    }


def _status(addresses, faults):
    state = faults.get("fabric_state", "Completed")
    gpus = "".join(
        f"""<gpu id="0000{address.upper()}"><product_name>{MODEL}</product_name><uuid>GPU-{address}</uuid>
<mig_mode><current_mig>{"Enabled" if faults.get("mig") else "Disabled"}</current_mig></mig_mode>
<fabric><state>{state}</state><status>{"Success" if state == "Completed" else "N/A"}</status></fabric>
<pci><pci_gpu_link_info><pcie_gen><max_link_gen>5</max_link_gen><current_link_gen>5</current_link_gen></pcie_gen>
<link_widths><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link_widths>
</pci_gpu_link_info><replay_counter>0</replay_counter></pci>
<clocks_event_reasons><clocks_event_reason_hw_thermal_slowdown>{"Active" if faults.get("slow_gpu") == index else "Not Active"}</clocks_event_reason_hw_thermal_slowdown></clocks_event_reasons>
<fb_memory_usage><total>81559 MiB</total><free>81090 MiB</free></fb_memory_usage></gpu>"""  # noqa: E501
        for index, address in enumerate(addresses)
    )
    versions = f"<driver_version>{faults.get('driver', DRIVER)}</driver_version><cuda_version>12.8</cuda_version>"
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>{versions}{gpus}</nvidia_smi_log>'


def _nvbandwidth(addresses, faults):
    gpus = range(len(addresses))

    def peer(row, column):
        slow = faults.get("slow_gpu") in (row, column) or sorted((row, column)) == faults.get("slow_pair")
        return "N/A" if row == column else str(faults.get("peer_gbyte_s", PEER_GBYTE_S) * (0.5 if slow else 1))

    with_host = [[str(HOST_GBYTE_S / (2 if faults.get("slow_host_copy") == gpu else 1)) for gpu in gpus]]
    matrices = dict.fromkeys(("host_to_device_memcpy_ce", "device_to_host_memcpy_ce"), with_host)
    for way in ("read", "write"):
        matrices[f"device_to_device_memcpy_{way}_ce"] = [[peer(row, column) for column in gpus] for row in gpus]
    document = {
        "version": "v0.8",
        "GPU Device list": [f"{gpu}: {MODEL} (0000{addresses[gpu][:-2]}): (host)" for gpu in gpus],
        "testcases": [{"name": name, "status": "Passed", "bandwidth_matrix": rows} for name, rows in matrices.items()],
    }
    return json.dumps({"nvbandwidth": document}, indent=1)
