---
nccl_tune_settings: {}
nccl_tune_repeats: 5
