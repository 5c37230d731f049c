---
nvidia_peermem_enabled: true
nvidia_peermem_packages: []
nvidia_peermem_install_matching_package: false
nvidia_peermem_memlock_services: []
