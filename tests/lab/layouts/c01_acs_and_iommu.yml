---
# Bare metal with a translating IOMMU, and ACS on everywhere. The storage adapter's bridge is on no GPU's path.
hosts: 2
every_host:
  gpus: 2
  acs: true
  iommu: DMA-FQ
  interfaces:
    eth0: {network: data, speed: 25, address: 10.1.0.$N/24}
  rdma:
    mlx5_0: {near: 0}
    mlx5_1: {near: 1}
    mlx5_2: {rate: 200}
  standins: [update-grub, shutdown]
  cmdline: root=UUID=1234 ro pci=realloc quiet
  files:
    /etc/default/grub: |
      GRUB_CMDLINE_LINUX_DEFAULT="quiet"
      GRUB_CMDLINE_LINUX="pci=realloc"
  run: update-grub
