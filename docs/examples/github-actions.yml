---
name: GPU nodes
"on": workflow_dispatch
concurrency: gpu-nodes
jobs:
  provision-and-verify:
    # It needs SSH to the nodes, and the collection installed.
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - run: ansible-playbook -i inventory gpufabric.nccl.provision_gpu_nodes
      - run: ansible-playbook -i inventory gpufabric.nccl.verify_gpu_nodes
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gpu-fabric-reports
          path: reports/
      - if: always()
        uses: mikepenz/action-junit-report@v5
        with:
          report_paths: reports/verify.xml
          annotate_only: true
