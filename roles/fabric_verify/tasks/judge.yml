---
- name: Judge what is known so far
  gpufabric.nccl._advance:
    step: verify
    purpose: "{{ __fabric_verify_purpose }}"
  run_once: true
  register: __fabric_verify_round
