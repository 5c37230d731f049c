---
- name: Check the settings
  ansible.builtin.set_fact:
    __nccl_config_options: >-
      {{ nccl_config_settings
         | gpufabric.nccl._nccl_options(nccl_config_container_runtimes, gpufabric_state | default('present')) }}
