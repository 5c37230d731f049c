"""QEMU guests with a real boot loader, kernel, IOMMU, ACS and Soft-RoCE. Only the GPUs are made up."""
