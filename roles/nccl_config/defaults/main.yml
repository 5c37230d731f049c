---
nccl_config_settings: {}
nccl_config_container_runtimes: []
