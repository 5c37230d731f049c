"""Made-up output of the tools that have no other stand-in. Its numbers differ, so that each can be traced."""

import json

from tests.lab.gpu_output import gpu_output

ADDRESSES = ["0000:1b:00.0", "0000:43:00.0"]
GPUS = gpu_output(ADDRESSES, {"all_nvlinks": 2})


def gpus_with(**health):
    return gpu_output(ADDRESSES[:1], {"health": {0: health}})


BANDWIDTH = """\
 #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]
 65536      5000             392.15             391.47 \t\t   0.746554
---------------------------------------------------------------------------------------
"""
LATENCY = (
    " #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec] t_stdev[usec] 99% percentile[usec] "
    "99.9% percentile[usec]\n 2 1000 1.51 9.07 1.83 \t 1.94 0.12 2.46 8.75\n"
)
IPERF3 = {"end": {"sum_received": {"bits_per_second": 9412345678.5}, "sum_sent": {"retransmits": 37}}}
COPIES = {
    "name": "host_to_device_memcpy_ce",
    "status": "Passed",
    "bandwidth_description": "memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)",
    "bandwidth_matrix": [["55.17", "54.93"]],
}


def nvbandwidth_json(**changes):
    root = {"version": "v0.8", "GPU Device list": ["0: NVIDIA H100 (00000000:1b:00)"], "testcases": [COPIES | changes]}
    return json.dumps({"nvbandwidth": root}, indent=1)


def probe_report(*, stage="done", wrong_words=0):
    computed = {
        "library_version": "12.9.1",
        "side": 8192,
        "samples": [{"seconds": 1.25, "tflop_s": 712.5, "sensors": {"celsius": 61, "throttles": []}}],
        "digests": [{"precision": "bf16", "data": "known", "counts": {"c0ffee": 48}, "products": 48}],
        "memory": {"size_bytes": 4096, "total_bytes": 16384, "wrong_words": wrong_words},
        "counters_before": {"corrected_errors": 14},
        "counters_after": {"corrected_errors": 15},
    }
    worker = {"rank": 0, "pid": 4711, "stage": stage, "last_lines": ["bye"], "computed": computed}
    worker["timings"] = [{"size_bytes": 1024, "seconds": 0.00025}]
    worker["copies"] = [{"gpu": ADDRESSES[0], "peer": None, "gbyte_s": 55.17}]
    report = {"workers": [worker], "cpus": "0-3", "memlock": "unlimited", "timed_out": False}
    return f"gpufabric-probe {json.dumps(report)}\n"


PROBE_FACTS = (
    'gpufabric-probe {"error": null, "library": "/usr/lib/libnccl.so.2", "source": "system", "version": "2.27.7", '
    '"others": [{"path": "/opt/libnccl.so.2", "environment": "/opt", "version": null}], "blas": {"library": null}}\n'
)
TOPOLOGY = """\
\tGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID
GPU0\t X \tNV18\tPIX\t0-15,32-47\t12\t\tN/A
GPU1\tNV18\t X \tSYS\t16-31\t13\t\tN/A
NIC0\tPIX\tSYS\t X \t\t\t

NIC Legend:

  NIC0: mlx5_4
"""
NVLINK_ERRORS = """\
GPU 0: NVIDIA B200 (UUID: GPU-a)
\t Link 0: Replay Errors: {}
\t Link 0: CRC Errors: {}
\t Link 1: Replay Errors: {}
\t Link 1: CRC Errors: {}
""".format
XID = "[812.1] NVRM: Xid (PCI:0000:3b:00): {}\n".format
LLDP = {
    "lldp": [
        {
            "interface": [
                {
                    "name": "eth0",
                    "chassis": [{"id": [{"type": "mac", "value": "02:00:00:00:00:01"}], "name": [{"value": "leaf1"}]}],
                    "port": [{"id": [{"type": "mac", "value": "02:00:00:00:00:02"}], "descr": [{"value": "swp7"}]}],
                }
            ]
        }
    ]
}
ROUTE = """\
From ca {0x0000000000100000} portnum 1 lid 11-11 "gpu01 mlx5_0"
[1] -> switch port {0x0000000000200000}[17] lid 214-214 "MF0;leaf01:MQM9700/U1"
[33] -> switch port {0x0000000000200001}[25] lid 386-386 "spine01"
[48] -> ca port {0x0000000000100003}[1] lid 59-59 "gpu02 mlx5_0"
To ca {0x0000000000100002} portnum 1 lid 59-59 "gpu02 mlx5_0"
"""
# The fields of nodeinfo, nodedesc and portinfo together, so that one text answers every query.
SMPQUERY = """\
NodeType:........................Switch
NumPorts:........................2
Guid:............................0x0000000000200000
LocalPort:.......................17
Node Description:.....MF0;leaf01:MQM9700/U1
LinkWidthActive:.................4X
LinkState:.......................Active
LinkSpeedActive:.................10.0 Gbps
LinkSpeedExtActive:..............106.25 Gbps
"""
PERFQUERY = """\
# Port counters: Lid 214 port 17
PortXmitData:....................918273645
PortRcvData:.....................817263544
SymbolErrorCounter:..............4096
"""
ETHTOOL = "NIC statistics:\n     rx_packets: 91827\n     rx_crc_errors_phy: {}\n     tx_pause_ctrl_phy: {}\n".format
RAS_TEXT = """\
Job summary
===========
INCOMPLETE
  Missing communicator data from 1 job process
  Process 7154 on node 10.0.0.2 managing GPU 0 (NVML 3)

#0-0 (27a079b828ff1a75) MISMATCH
  Communicator ranks have different AllReduce operation counts
  31 ranks have launched up to operation 6650
  Rank 25 has launched up to operation 6649 -- GPU 4 managed by process 8261 on node 10.0.0.3
"""
CONF = "# The site's own.\nNCCL_DEBUG=WARN\nexport NCCL_IB_SL=1\nNCCL_IB_HCA==mlx5_0:1 # one port\n"
PROFILE = 'export NCCL_IB_HCA="mlx5" # old\nNCCL_DEBUG DEFAULT=INFO\n'
DECLARED_TOPOLOGY = """\
<system version="1"><cpu numaid="0"><pci busid="ffff:ff:01.0" class="0x060400">
<pci busid="0001:00:00.0" class="0x030200"/></pci></cpu></system>
"""
KERNEL_ARGUMENTS = "root=UUID=4711 ro pci=disable_acs_redir='a;b',realloc intel_iommu=on quiet -- single"
GRUB_CONFIG = f"""\
### BEGIN /etc/grub.d/10_linux ###
menuentry 'Debian' {{
\tlinux\t/boot/vmlinuz-6.1.0 {KERNEL_ARGUMENTS}
}}
### END /etc/grub.d/10_linux ###
"""
GRUBBY = 'index=0\nkernel="/boot/vmlinuz-5.14.0"\nargs="ro iommu=pt"\nroot="UUID=4711"\nindex=1\nkernel=/boot/old\n'
APT = "Inst dkms [3.0] (3.1 Debian [all])\nRemv nvidia-driver [570.86]\n"
DNF = """\
Installing:
 dkms noarch 3.1-1 epel 9 k
     replacing  old.noarch 2.8
Removing dependent packages:
 nvidia-driver x86_64 3:570.86-1 cuda 4 M

Transaction Summary
"""
SLURM_NODE = """\
NodeName=gpu07 Arch=x86_64 CoresPerSocket=56
   CPUAlloc=0 CPUEfctv=216 CPUTot=224 CPULoad=0.10
   Gres=gpu:h100:16(S:0-1)
   NodeAddr=10.0.0.7 NodeHostName=gpu07 Version=23.11.4
   State={state} ThreadsPerCore=2 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=batch,debug
   BootTime=1772359200 SlurmdStartTime=1772359260
   Reason={reason} [root@1772359300]
   Comment=gpufabric: returned at 2026-03-01T10:00:00Z

""".format
PARTITIONS = "PartitionName=batch AllowGroups=ALL Default=NO\nPartitionName=cpu AllowGroups=ALL Default=YES\n"
SLURM_CONFIG = "PropagateResourceLimits = (null)\nPropagateResourceLimitsExcept = MEMLOCK\n"
SLURM_TOPOLOGY = """\
SwitchName=leaf1 Level=0 LinkSpeed=1 Nodes=gpu[01-04]
SwitchName=spine Level=1 LinkSpeed=1 Nodes=gpu[01-08] Switches=leaf[1-2]
"""
SLURM_JOB = """\
JobId=4711 JobName=train
   JOB_GRES=gpu:h100:32
     Nodes=gpu[01-02] CPU_IDs=0-223 Mem=0 GRES=gpu:h100:16(IDX:0-15)
"""
SQUEUE = "4711|4711|1042|RUNNING|None\n"
HOLD = (
    "gpufabric: mlx5_0:1 write_bandwidth (failed fabric at 2026-03-01T10:00:00Z) "
    '{"faults":[{"layer":"fabric","check":"write_bandwidth","measured":188.5,"limit":362.5,"conditions":{"s":45}}],'
    '"machine":{"parts":["ab"],"place":"cd","inventory":null}}'
)
KUBERNETES_NODE = (
    f"gpu07\t4c4c-4544\t20260301T100000Z\t{json.dumps({'gpufabric.nccl/reason': HOLD})}\t"
    '[{"key":"gpufabric.nccl/faulty","effect":"NoSchedule"}]\t[{"type":"InternalIP","address":"10.0.0.7"}]\n'
)
PODS = '{"apiVersion": "v1", "items": [{"metadata": {"name": "worker"}}], "kind": "List"}\n'
OMPI_INFO = "ompi:version:full:4.1.7\nmca:btl:tcp:param:btl_tcp_if_exclude:source:file\n"
SYSTEMCTL = "LoadState=loaded\nNeedDaemonReload=no\nLimitMEMLOCKSoft=infinity\nMainPID=0\n"
AER = "RxErr 0\nBadTLP 4127\nTOTAL_ERR_COR 4128\n"
