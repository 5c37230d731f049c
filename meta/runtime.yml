---
requires_ansible: ">=2.16.0"
plugin_routing:
  modules:
    nic_facts:
      action_plugin: gpufabric.nccl._with_pyroute2
    nccl_interface:
      action_plugin: gpufabric.nccl._with_pyroute2
    # Without a named action, ansible-core 2.16 looks for one called after the text before the underscore, and warns.
    _bundled:
      action_plugin: ansible.builtin.normal
