---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    nic_facts:
      action_plugin: gpufabric.nccl._with_pyroute2
    nccl_interface:
      action_plugin: gpufabric.nccl._with_pyroute2
    _survey:
      action_plugin: gpufabric.nccl._with_pyroute2
    _probe:
      action_plugin: gpufabric.nccl._with_pyroute2
    # Without a named action, ansible-core 2.16 looks for one called after the text before the underscore, and warns.
    _conduct:
      action_plugin: ansible.builtin.normal
    _inspect:
      action_plugin: ansible.builtin.normal
    _nccl_conf_info:
      action_plugin: ansible.builtin.normal
    _nccl_files:
      action_plugin: ansible.builtin.normal
    _pcie_info:
      action_plugin: ansible.builtin.normal
    _pcie_settings:
      action_plugin: ansible.builtin.normal
    _peermem:
      action_plugin: ansible.builtin.normal
    _stop_listener:
      action_plugin: ansible.builtin.normal
