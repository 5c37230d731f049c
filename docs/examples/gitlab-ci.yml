---
gpu-nodes:
  # It needs SSH to the nodes, and the collection installed.
  tags: [gpu-cluster]
  resource_group: gpu-nodes
  script:
    - ansible-playbook -i inventory gpufabric.nccl.provision_gpu_nodes
    - ansible-playbook -i inventory gpufabric.nccl.verify_gpu_nodes
  artifacts:
    when: always
    paths: [reports/]
    reports:
      junit: reports/verify.xml
