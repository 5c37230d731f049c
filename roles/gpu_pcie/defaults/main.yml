---
gpu_pcie_iommu: unmanaged
gpu_pcie_acs: unmanaged
gpu_pcie_overrides: []
gpu_pcie_reboot: false
gpu_pcie_reboot_batch_size: 1
gpu_pcie_reboot_timeout_seconds: 1800
