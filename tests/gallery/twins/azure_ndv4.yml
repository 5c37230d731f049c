---
title: Azure NDv4
summary: 8 x A100, 8 x 200G InfiniBand; two ports share each PCIe switch, which the guest does not see
sources: [azure-images, azure-checks]
filled_in: >-
  The device IDs, the front-end adapter's address, and /etc/nccl.conf, taken from NDv5's.
expected:
  transport: ib
  interface: eth0
  rails: [mlx5_ib0, mlx5_ib1, mlx5_ib2, mlx5_ib3, mlx5_ib4, mlx5_ib5, mlx5_ib6, mlx5_ib7]
  nccl_gpudirect: true
  warnings:
    host_path: Containers need Azure's topology file mounted
healthy:
  write_bandwidth: {value: 190, kind: gate, source: azure-checks}
  shared_write: {value: 210, kind: filled, note: what a GPU copies through such a link}
  gpudirect_bandwidth:
    {value: 180, kind: gate, source: azure-checks, why_outside: "Azure's pass mark is also 90 % of the port's rate"}
  host_copy: {value: 26.28, kind: measured, source: azure-benchmarks}
  peer_copy: {value: 274, kind: measured, source: ml-engineering}
  one_host: {value: 231.58, kind: measured, source: azure-benchmarks}
  across_hosts: {value: 189.6, kind: measured, source: oci-oke, note: A100 with 16 x 100G}
gpu: {gpu_model: NVIDIA A100-SXM4-80GB, all_nvlinks: 12, nvlink_gbyte_s: 25, pcie_generation: 4, fabric_state: null}
hosts: 4
every_host:
  sys: {module/nvidia_peermem/version: 570.86.15}
  cpuinfo: "processor\t: 0\nvendor_id\t: AuthenticAMD\nflags\t\t: fpu x2apic hypervisor\n"
  parts:
    gpu: {id: "10de:20b2", class: "0x030200", link: [16, 16]}
    rail: {id: "15b3:101c", class: "0x020700", link: [16, 16]}
    front_end: {id: "15b3:101a", class: "0x020000", link: [8, 16]}
  # The guest sees no bridge.
  pci:
    "0003:00:00.0": {part: gpu, numa: 0}
    "0004:00:00.0": {part: gpu, numa: 0}
    "0103:00:00.0": {part: rail, numa: 0}
    "0104:00:00.0": {part: rail, numa: 0}
    "0001:00:00.0": {part: gpu, numa: 1}
    "0002:00:00.0": {part: gpu, numa: 1}
    "0101:00:00.0": {part: rail, numa: 1}
    "0102:00:00.0": {part: rail, numa: 1}
    "000d:00:00.0": {part: gpu, numa: 2}
    "000e:00:00.0": {part: gpu, numa: 2}
    "0107:00:00.0": {part: rail, numa: 2}
    "0108:00:00.0": {part: rail, numa: 2}
    "000b:00:00.0": {part: gpu, numa: 3}
    "000c:00:00.0": {part: gpu, numa: 3}
    "0105:00:00.0": {part: rail, numa: 3}
    "0106:00:00.0": {part: rail, numa: 3}
    "7870:00:02.0": {part: front_end, numa: 0}
  rdma:
    mlx5_ib0: {pci: "0101:00:00.0", rate: 200, shares: switch1}
    mlx5_ib1: {pci: "0102:00:00.0", rate: 200, shares: switch1}
    mlx5_ib2: {pci: "0103:00:00.0", rate: 200, shares: switch0}
    mlx5_ib3: {pci: "0104:00:00.0", rate: 200, shares: switch0}
    mlx5_ib4: {pci: "0105:00:00.0", rate: 200, shares: switch3}
    mlx5_ib5: {pci: "0106:00:00.0", rate: 200, shares: switch3}
    mlx5_ib6: {pci: "0107:00:00.0", rate: 200, shares: switch2}
    mlx5_ib7: {pci: "0108:00:00.0", rate: 200, shares: switch2}
    mlx5_an0: {pci: "7870:00:02.0", netdev: eth0, rate: 100}
  interfaces:
    eth0: {network: front, speed: 100, address: 10.0.0.$N/24, default_via: 10.0.0.254}
  files:
    /etc/nccl.conf: |
      NCCL_IB_PCI_RELAXED_ORDERING=1
      NCCL_TOPO_FILE=/opt/microsoft/ndv4/topo.xml
    /opt/microsoft/ndv4/topo.xml: |
      <system version="1">
        <cpu numaid="0">
          <pci busid="ffff:ff:01.0" class="0x060400">
            <pci busid="0003:00:00.0" class="0x030200"/><pci busid="0103:00:00.0" class="0x020700"/>
            <pci busid="0004:00:00.0" class="0x030200"/><pci busid="0104:00:00.0" class="0x020700"/>
          </pci>
        </cpu>
        <cpu numaid="1">
          <pci busid="ffff:ff:02.0" class="0x060400">
            <pci busid="0001:00:00.0" class="0x030200"/><pci busid="0101:00:00.0" class="0x020700"/>
            <pci busid="0002:00:00.0" class="0x030200"/><pci busid="0102:00:00.0" class="0x020700"/>
          </pci>
        </cpu>
        <cpu numaid="2">
          <pci busid="ffff:ff:03.0" class="0x060400">
            <pci busid="000d:00:00.0" class="0x030200"/><pci busid="0107:00:00.0" class="0x020700"/>
            <pci busid="000e:00:00.0" class="0x030200"/><pci busid="0108:00:00.0" class="0x020700"/>
          </pci>
        </cpu>
        <cpu numaid="3">
          <pci busid="ffff:ff:04.0" class="0x060400">
            <pci busid="000b:00:00.0" class="0x030200"/><pci busid="0105:00:00.0" class="0x020700"/>
            <pci busid="000c:00:00.0" class="0x030200"/><pci busid="0106:00:00.0" class="0x020700"/>
          </pci>
        </cpu>
      </system>
