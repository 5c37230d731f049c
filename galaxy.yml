---
namespace: gpufabric
name: nccl
version: 0.3.0
readme: README.md
authors:
  - The gpufabric.nccl maintainers
description: Prove which network connects your GPU nodes, configure NCCL and GPUDirect, and verify every rail.
license:
  - GPL-3.0-or-later
tags: [linux, networking, infrastructure, gpu, nccl, infiniband, rdma]
dependencies: {}
build_ignore:
  - "*.tar.gz"
  - .ansible
  - .ansible-lint
  - .ansible-lint-ignore
  - .ci
  - .gitignore
  - .mypy_cache
  - .pytest_cache
  - .ruff_cache
  - .venv
  - Makefile
  - collections
  - diagnose-nccl-log.yml
  - inspect-gpu-job.yml
  - drain-gpu-nodes.yml
  - gpu-history.yml
  - gpu-output
  - extensions
  - provision-gpu-nodes.yml
  - pyproject.toml
  - reports
  - tests
  - tune-nccl.yml
  - verify-gpu-nodes.yml
