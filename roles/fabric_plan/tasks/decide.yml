---
- name: Choose the network from what is known so far
  gpufabric.nccl._advance:
    step: plan
    purpose: "{{ __fabric_plan_purpose }}"
  run_once: true
  register: __fabric_plan_round
