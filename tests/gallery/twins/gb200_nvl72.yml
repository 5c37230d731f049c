---
title: GB200 NVL72
summary: Two racks of trays with 4 GPUs on Grace and 4 x 400G InfiniBand; NVLink joins the trays of a rack
sources: [dgx-guides, nvidia-dra, azure-checks]
filled_in: >-
  The bridges and the GPUs' PCIe links; one port of each BlueField-3; two trays for each rack's 18.
expected:
  transport: ib
  interface: enP6p3s0f0np0
  rails: [mlx5_0, mlx5_1, mlx5_4, mlx5_5]
  nccl_gpudirect: true
healthy:
  write_bandwidth: {value: 390, kind: gate, source: azure-checks, note: NDv5}
  gpudirect_bandwidth:
    {value: 360, kind: gate, source: azure-checks, why_outside: "Azure's pass mark is also 90 % of the port's rate"}
  host_copy: {value: 193, kind: measured, source: azure-benchmarks}
  peer_copy: {value: 797.65, kind: measured, source: nvidia-dra}
  one_host: {value: 679.61, kind: measured, source: azure-benchmarks}
  within_clique: {value: 835, kind: measured, source: coreweave, note: 72 GPUs}
  across_hosts: {value: 197, kind: measured, source: nccl-1801}
gpu: {gpu_model: NVIDIA GB200, all_nvlinks: 18, nvlink_gbyte_s: 53.125, pcie_generation: 4}
hosts: 4
every_host:
  open_driver: true
  sys: {module/nvidia_peermem/version: 570.86.15}
  cpuinfo: "processor\t: 0\nCPU implementer\t: 0x41\n"
  rack: 1
  parts:
    gpu: {id: "10de:2941", class: "0x030200", link: [16, 1]}
    rail: {id: "15b3:1021", class: "0x020700", link: [32, 16]}
    front_end: {id: "15b3:a2dc", class: "0x020000", link: [32, 16]}
  pci:
    "0008:01:00.0": {part: gpu, numa: 0, via: "00:00.0"}
    "0009:01:00.0": {part: gpu, numa: 0, via: "00:00.0"}
    "0018:01:00.0": {part: gpu, numa: 1, via: "00:00.0"}
    "0019:01:00.0": {part: gpu, numa: 1, via: "00:00.0"}
    "0000:03:00.0": {part: rail, numa: 0, via: "00:00.0 01:00.0 02:00.0"}
    "0002:03:00.0": {part: rail, numa: 0, via: "00:00.0 01:00.0 02:00.0"}
    "0010:03:00.0": {part: rail, numa: 1, via: "00:00.0 01:00.0 02:00.0"}
    "0012:03:00.0": {part: rail, numa: 1, via: "00:00.0 01:00.0 02:00.0"}
    "0006:03:00.0": {part: front_end, numa: 0, via: "00:00.0 01:00.0 02:00.0"}
    "0016:03:00.0": {part: front_end, numa: 1, via: "00:00.0 01:00.0 02:00.0"}
  rdma:
    mlx5_0: {pci: "0000:03:00.0"}
    mlx5_1: {pci: "0002:03:00.0"}
    mlx5_4: {pci: "0010:03:00.0"}
    mlx5_5: {pci: "0012:03:00.0"}
    mlx5_2: {pci: "0006:03:00.0", netdev: enP6p3s0f0np0, rate: 200}
    mlx5_6: {pci: "0016:03:00.0", netdev: enP22p3s0f0np0, rate: 200}
  interfaces:
    enP6p3s0f0np0: {network: front, speed: 200, address: 10.0.0.$N/24, default_via: 10.0.0.254}
    enP22p3s0f0np0: {network: storage, speed: 200, address: 10.1.0.$N/24}
  daemons: [nvidia-imex]
  files:
    /dev/nvidia-caps-imex-channels/channel0: ""
    /etc/nvidia-imex/nodes_config.cfg: "10.0.0.1\n10.0.0.2\n"
gpu03: &second_rack
  rack: 2
  files: {/etc/nvidia-imex/nodes_config.cfg: "10.0.0.3\n10.0.0.4\n"}
gpu04: *second_rack
