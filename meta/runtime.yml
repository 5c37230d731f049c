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
