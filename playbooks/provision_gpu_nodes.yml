---
# Ansible skips a play that matches no host and exits 0. This one matches something whatever --limit says.
- name: Start the run
  hosts: all,localhost
  gather_facts: false
  tasks:
    - name: Start the report
      ansible.builtin.import_role:
        name: gpufabric.nccl._report
        tasks_from: start
      tags: [always]

- name: Provision GPU nodes
  hosts: "{{ gpufabric_hosts | default('gpu_nodes') }}"
  gather_facts: false
  become: true
  strategy: linear
  # The roles turn a host's faults into findings. What is left to fail is bad input, which stops every host.
  # Tasks on the nodes opt out, because Ansible counts an unreachable host as fatal even when told to ignore it.
  any_errors_fatal: true
  vars:
    __report_deferred: true
  tasks:
    - name: Check the inputs of nccl_config
      ansible.builtin.import_role:
        name: gpufabric.nccl.nccl_config
        tasks_from: inputs
      tags: [nccl_config]

    - name: Check the inputs of gpu_pcie
      ansible.builtin.import_role:
        name: gpufabric.nccl.gpu_pcie
        tasks_from: inputs
      tags: [gpu_pcie]

    - name: Check the inputs of nvidia_peermem
      ansible.builtin.import_role:
        name: gpufabric.nccl.nvidia_peermem
        tasks_from: inputs
      tags: [nvidia_peermem]

    - name: Choose the network
      ansible.builtin.import_role:
        name: gpufabric.nccl.fabric_plan
      tags: [fabric_plan]

    - name: Choose the kernel options, or refuse them
      ansible.builtin.import_role:
        name: gpufabric.nccl.gpu_pcie
        tasks_from: plan
      tags: [gpu_pcie]

    - name: Configure NCCL
      ansible.builtin.import_role:
        name: gpufabric.nccl.nccl_config
      tags: [nccl_config]

    - name: Undo GPUDirect RDMA before any reboot, which would load the module again
      ansible.builtin.include_role:
        name: gpufabric.nccl.nvidia_peermem
        tasks_from: set_up
        apply:
          tags: [always]
      when: __nvidia_peermem_options.state == 'absent'
      tags: [nvidia_peermem]

    - name: Set the IOMMU and ACS
      ansible.builtin.import_role:
        name: gpufabric.nccl.gpu_pcie
        tasks_from: apply
      tags: [gpu_pcie]

    # After any reboot, so that the report describes the kernel that is running.
    - name: Set up GPUDirect RDMA
      ansible.builtin.import_role:
        name: gpufabric.nccl.nvidia_peermem
        tasks_from: set_up
      when: __nvidia_peermem_options.state == 'present'
      tags: [nvidia_peermem]

    - name: Install the benchmark tools, on request
      ansible.builtin.include_role:
        name: gpufabric.nccl.fabric_verify
        tasks_from: install_tools
        apply:
          tags: [always]
      when: fabric_verify_install_tools | default(false) | bool
      tags: [fabric_verify]

    - name: Report
      ansible.builtin.import_role:
        name: gpufabric.nccl._report
      tags: [always]
