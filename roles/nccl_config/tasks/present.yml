---
- name: Read /etc/nccl.conf and whatever overrides it
  gpufabric.nccl._nccl_conf_info:
  when: __fabric_plan_host.ready
  register: __nccl_config_read
  timeout: 300
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Write the NCCL files and ask NCCL what it picks
  gpufabric.nccl._nccl_files:
    files: "{{ __nccl_config_files + __nccl_config_options.runtimes | map('extract', __nccl_config_runtime_files) | list }}"
    nccl_library: "{{ gpufabric_nccl_library | default(omit) }}"
  vars:
    __nccl_config_content: >-
      {{ __nccl_config_read.found | gpufabric.nccl._nccl_content(__fabric_plan_host, __nccl_config_options) }}
  when: __nccl_config_read.found is defined
  register: __nccl_config_wrote
  ignore_errors: true
  ignore_unreachable: true
  any_errors_fatal: false

- name: Judge the result
  ansible.builtin.set_fact:
    __nccl_config_outcome: >-
      {{ inventory_hostname | gpufabric.nccl._nccl_outcome(
           __fabric_plan_host, __nccl_config_options, __nccl_config_read, __nccl_config_wrote) }}

# Part of a cluster cannot say what is right on every node, so it leaves the manifests as they are.
- name: Write the Kubernetes manifests
  when: not ansible_check_mode and not __fabric_plan.partial
  run_once: true
  block:
    - name: Find the values that are right on every node
      ansible.builtin.set_fact:
        __nccl_config_cluster: >-
          {{ ansible_play_hosts_all | gpufabric.nccl._kubernetes_values(hostvars, __fabric_plan.shared_socket_ifname) }}

    - name: Write the manifests beside the report
      gpufabric.nccl._write_reports:
        directory: "{{ gpufabric_report_dir | default('reports') }}"
        files: "{{ __nccl_config_manifests }}"
      when: __nccl_config_cluster | length > 0
