---
argument_specs:
  main:
    short_description: Try NCCL settings, and recommend those whose gain is beyond the noise
    description:
      - Verifies the layers under C(nccl) first, and refuses to tune when one fails. It changes nothing on the nodes.
      - >-
        Takes the variables of C(gpufabric.nccl.fabric_verify) for the tools, the launcher, the collectives and the
        sizes. With C(fabric_verify_workload_command) it tunes that command instead of nccl-tests.
      - Writes C(tune.json) and C(tuned-settings.yml). Needs root, and the C(linear) strategy.
    author: The gpufabric.nccl maintainers
    options:
      nccl_tune_settings:
        type: dict
        default: {}
        description: >-
          For each NCCL setting, the list of values to try. If it is empty, the role tries two values each of
          C(NCCL_IB_QPS_PER_CONNECTION), C(NCCL_BUFFSIZE), C(NCCL_MIN_CTAS) and C(NCCL_MAX_CTAS).
      nccl_tune_repeats:
        type: int
        default: 5
        description: How many times each value is measured, at least 3. More runs find smaller gains.
