---
argument_specs:
  main:
    short_description: Measure the GPU nodes and their fabric, fail under spec, and name the faulty part
    description:
      - Runs C(gpufabric.nccl.fabric_plan) first, whose variables apply. It works on nodes that were never provisioned.
      - It changes no configuration. In check mode it only says what it would run.
      - >-
        Writes C(verify.json), C(verify.xml), C(verify.html), C(verify.prom) and lists of hosts. The report gives
        each host a disposition, which is C(ok), C(faulty), C(suspect) or C(untested). The role then fails the hosts
        that a failure names or involves, and those that it could not verify.
      - Limits and declared values may differ by host. The other variables are taken from the first host.
      - Needs root, and the C(linear) strategy.
    author: The gpufabric.nccl maintainers
    options:
      fabric_verify_profile:
        type: str
        default: standard
        description: >-
          How much to test. V(quick) is for the minutes before a job. V(acceptance) adds a soak test of an hour, a test
          of most of each GPU's memory and DCGM's diagnostic, and saves the tools' own output. The profile only sets
          defaults, so any variable that you set wins over it.
      fabric_verify_layers:
        type: list
        elements: str
        default: [platform, gpu_compute, gpu_peer, fabric, gpudirect, nccl, workload]
        description: The layers to verify. They always run from the lowest up.
      fabric_verify_fail:
        type: bool
        default: true
        description: >-
          With V(false) no host fails, whatever the verdict, so that a play of your own can follow. Either way,
          C(fabric_verify_result) holds the verdict and a list of hosts for each disposition.
      fabric_verify_allow_busy:
        type: bool
        default: false
        description: >-
          Put load on a host even if its GPUs are in use. Otherwise such a host gets no load, it is C(untested) unless a
          fault is seen without load, and the run fails.
      fabric_verify_all_pairs:
        type: bool
        default: false
        description: Measure every pair of hosts on every rail. The time then grows with the cluster.
      fabric_verify_partners:
        type: raw
        description: >-
          A host pattern, such as V(gpu_nodes), from which a few idle hosts are borrowed as partners for testing the
          play's hosts. It may match hosts outside C(--limit). Partners are measured, but neither judged nor changed.
          Provisioning also uses it, to prove that a new host reaches the running cluster.
      fabric_verify_shared_fabric:
        type: bool
        description: >-
          Whether other jobs or tenants use the fabric too. The links between the switches are then not saturated, no
          many-to-one test runs, and the summary says so. By default it is true in a Slurm job, in a pod, in the profile
          V(quick), and when partners are borrowed.
      fabric_verify_seconds:
        type: int
        description: >-
          How long one bandwidth test runs. The default is 4, and 2 in the profile V(quick). On 8 or more hosts, the
          first rounds of the layer C(fabric) run for only 1 second, and a port that is in doubt is measured again for
          the full time. They are not shortened if you set more than 4, in the profile V(acceptance), when partners are
          borrowed, or when a host has a fault in that layer to clear.
      fabric_verify_soak_seconds:
        type: int
        description: >-
          After the layers, keep the GPUs and the ports under load together for this long, and name any part that slows
          down, loses its link, throttles or gives a wrong value. By default there is no such soak test, except for 3600
          seconds in the profile V(acceptance).
      fabric_verify_timeout_seconds:
        type: float
        default: 30
        description: How long one run of perftest or iperf3 may take. A test with GPU memory may take twice as long.
      fabric_verify_wait_seconds:
        type: int
        description: >-
          How long a node's agent waits for the measuring to start before it ends itself. The default is 120, plus 5 for
          each host.
      fabric_verify_keep_output:
        type: bool
        description: >-
          Save what every tool printed, in C(verify-output/) beside the reports. By default this is on only in the
          profile V(acceptance).
      fabric_verify_user:
        type: str
        description: >-
          The user who runs jobs. This user's resource limits are checked, and nccl-tests and the workload run as this
          user. The default is the user that Ansible logs in as.
      fabric_verify_tool_paths:
        type: list
        elements: str
        default: []
        description: >-
          Folders or files on the nodes in which to look for the tools first, before C(PATH) and the usual places.
      fabric_verify_tool_archive:
        type: path
        description: >-
          A tar or zip file of prebuilt tools on the controller. It is unpacked on each node for the run, under
          C(/var/tmp), or C(/var/lib) where that is mounted noexec.
      fabric_verify_command_prefix:
        type: raw
        default: []
        description: >-
          The command line that runs a program in your container, as a list or as one line. nccl-tests and the workload
          then run in the container, and so does any other benchmark that is installed there.
      fabric_verify_runner:
        type: str
        default: auto
        description: >-
          Which programs measure collectives, copies and GPUDirect. V(tools) uses nccl-tests, nvbandwidth and perftest
          with CUDA. V(builtin) uses the collection's own probe, which calls the node's libnccl and GPU driver. V(auto)
          uses the tools where they are installed and usable, and the probe otherwise.
      fabric_verify_python_environment:
        type: str
        description: >-
          A virtual or conda environment on the nodes, or in the image, whose libnccl is to be measured, such as the one
          that holds PyTorch. Unless you set O(fabric_verify_runner), the built-in probe then runs the collectives. The
          environment's C(bin) comes first in the workload's C(PATH).
      fabric_verify_container_image:
        type: str
        description: >-
          Measure inside this image, which the nodes must already have. The flags for devices, memlock, IPC and the
          network are added for you.
      fabric_verify_container_runtime:
        type: str
        description: >-
          The runtime for O(fabric_verify_container_image), which is V(docker), V(podman), V(apptainer) or V(enroot).
      fabric_verify_install_tools:
        type: bool
        default: false
        description: >-
          Have the provisioning playbook install the distribution's perftest, iperf3 and ethtool. Verification installs
          nothing.
      fabric_verify_baseline:
        type: path
        description: >-
          An earlier C(verify.json) on the controller to compare with. It may be the one that this run replaces.
      fabric_verify_baseline_drop_percent:
        type: float
        default: 10
        description: A result that is worse than in the baseline by more than this fails.
      fabric_verify_gpu_count:
        type: int
        description: How many GPUs the host must have. By default it must have as many as most hosts.
      fabric_verify_rail_count:
        type: int
        description: How many RDMA rails the host must have.
      fabric_verify_nvlink_count:
        type: int
        description: How many active NVLinks each GPU must have.
      fabric_verify_transport:
        type: str
        description: The transport that the host must have, which is V(ib), V(roce), V(efa) or V(tcp).
      fabric_verify_rate_gbit_s:
        type: float
        description: >-
          The link rate that each rail must have or, on a host without rails, the socket interface. The bandwidth limits
          are derived from it.
      fabric_verify_oversubscription:
        type: float
        description: >-
          The designed ratio of a leaf switch's bandwidth to its hosts to the bandwidth of its uplinks, such as V(2) for
          2:1. Without it, each leaf is compared with comparable leaves.
      fabric_verify_mtu:
        type: int
        description: The MTU that each RoCE rail must have, or the socket interface where there are no rails.
      fabric_verify_driver_version:
        type: raw
        description: >-
          The version that the GPU driver must have, or its first part, such as V(570). Any other version fails. Without
          it, a host whose version differs from most gets a warning.
      fabric_verify_firmware_version:
        type: raw
        description: >-
          The firmware version that the rails' adapters must have. It is compared like O(fabric_verify_driver_version).
      fabric_verify_kernel_version:
        type: raw
        description: The version that the kernel must have. It is compared like O(fabric_verify_driver_version).
      fabric_verify_cuda_version:
        type: raw
        description: The CUDA version that the driver must report. It is compared like O(fabric_verify_driver_version).
      fabric_verify_nccl_version:
        type: raw
        description: >-
          The version that the node's own libnccl must have. It is compared like O(fabric_verify_driver_version).
      fabric_verify_shm_min_gbyte:
        type: float
        default: 1
        description: The minimum free space in C(/dev/shm).
      fabric_verify_write_min_gbit_s:
        type: float
        description: >-
          The minimum RDMA write bandwidth of a port, with host memory. Like every limit below, it replaces the one that
          is derived from the hardware.
      fabric_verify_tcp_min_gbit_s:
        type: float
        description: The minimum TCP bandwidth of an interface.
      fabric_verify_latency_max_us:
        type: float
        description: >-
          The maximum average RDMA write latency of a port. A port above your limit fails, while one above the default
          limit only gets a warning.
      fabric_verify_gpudirect_min_gbit_s:
        type: float
        description: The minimum RDMA write bandwidth of a port, with GPU memory.
      fabric_verify_host_copy_min_gbyte_s:
        type: float
        description: The minimum speed at which a GPU copies to or from host memory.
      fabric_verify_peer_copy_min_gbyte_s:
        type: float
        description: The minimum speed of a copy between two GPUs of a host.
      fabric_verify_nccl_node_min_gbyte_s:
        type: raw
        description: >-
          The minimum bus bandwidth of a collective within one host, as a number or as a mapping from collectives to
          numbers.
      fabric_verify_nccl_min_gbyte_s:
        type: raw
        description: >-
          The minimum bus bandwidth of a collective on a pair of hosts or on the whole cluster, as a number or as a
          mapping from collectives to numbers.
      fabric_verify_nccl_collectives:
        type: list
        elements: str
        default: [all_reduce]
        description: The collectives to measure, out of V(all_reduce), V(all_gather), V(reduce_scatter) and V(alltoall).
      fabric_verify_nccl_first_bytes:
        type: raw
        description: >-
          The smallest message size, in bytes or with K, M or G. The size doubles up to
          O(fabric_verify_nccl_last_bytes). The default is V(8M).
      fabric_verify_nccl_last_bytes:
        type: raw
        description: >-
          The largest message, which is the one that is judged. The default is V(8G), or V(1G) over TCP. It is halved
          until it fits in a quarter of the free GPU memory.
      fabric_verify_nccl_timeout_seconds:
        type: float
        description: >-
          How long one run of nccl-tests may take. The default is 180, plus the time that the run would take at a
          quarter of the expected speed.
      fabric_verify_launcher:
        type: str
        default: auto
        description: >-
          What starts the ranks across hosts, which is V(mpirun), V(srun) or V(auto). V(auto) uses Open MPI where it is
          found.
      fabric_verify_launcher_arguments:
        type: raw
        default: []
        description: More arguments for the launcher, such as V(--partition=gpu).
      fabric_verify_ssh_arguments:
        type: raw
        default: []
        description: More arguments for the SSH between nodes that Open MPI uses, such as V(-p 2222).
      fabric_verify_job_environment:
        type: dict
        default: {}
        description: More environment variables for nccl-tests and the workload, such as C(LD_LIBRARY_PATH).
      fabric_verify_workload_command:
        type: str
        description: >-
          A shell command to measure, or V(torch_all_reduce) for the included test of PyTorch's all-reduce. The
          command's environment has C(MASTER_ADDR), C(MASTER_PORT), C(NODE_RANK), C(NNODES) and C(NPROC_PER_NODE).
      fabric_verify_workload_pattern:
        type: str
        description: >-
          A regular expression that finds the result in the workload's output, with one group around the number. The
          last match on each host is taken, and the worst of those is judged.
      fabric_verify_workload_min:
        type: float
        description: The workload fails if its result is lower than this. Set it when the result is a throughput.
      fabric_verify_workload_max:
        type: float
        description: >-
          The workload fails if its result is higher than this. Set it when the result is a time. To compare the
          workload with a baseline or to tune it, set either this or O(fabric_verify_workload_min).
      fabric_verify_workload_unit:
        type: str
        description: The unit of the workload's result, for the report.
      fabric_verify_workload_on:
        type: str
        default: every_host
        description: >-
          Where the workload's command runs. Use V(first_host) instead of V(every_host) for a command that starts its
          own ranks. It then gets the hosts' names in C(GPUFABRIC_HOSTS).
      fabric_verify_workload_timeout_seconds:
        type: float
        default: 600
        description: How long the workload may run.
