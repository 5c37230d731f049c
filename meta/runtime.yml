---
requires_ansible: ">=2.16.0"
plugin_routing:
  action:
    nic_facts:
      redirect: gpufabric.nccl._with_pyroute2
    nccl_interface:
      redirect: gpufabric.nccl._with_pyroute2
    _survey:
      redirect: gpufabric.nccl._with_pyroute2
    _probe:
      redirect: gpufabric.nccl._with_pyroute2
