import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.xids import parse_xids

CHANGE = "NVRM: Xid (PCI:0000:3b:00): 154, GPU recovery action changed from"


def names(log):
    return [(error.address, error.name) for error in parse_xids(log)]


@pytest.mark.parametrize(
    ("line", "address", "name"),
    [
        ("[812.1] NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, gone", "0000:3b:00.0", "Xid 79"),
        ("Oct 13 09:01:02 n1 kernel: NVRM: Xid (PCI:0000:DB:00): 48, pid=7, name=x", "0000:db:00.0", "Xid 48"),
        ("NVRM: Xid (0000:03:00): 62, 0c83", "0000:03:00.0", "Xid 62"),
        ("NVRM: Xid (PCI:0008:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 01", "0008:01:00.0", "Xid 149"),
    ],
)
def test_a_code_that_speaks_against_a_gpu_is_kept_once(line, address, name):
    assert names(f"{line}\nother text\n{line}\n") == [(address, name)]


@pytest.mark.parametrize(
    "rest",
    [
        "13, pid=1, name=python, Graphics Exception: Fatal",
        "31, pid=1, name=python, MMU Fault",
        "43, pid=1, name=python",
        "45, pid=1, name=python, Ch 00000001 caused by previous Xid 149",
        "63, Row Remapper: New row marked for remapping",
        "94, Contained: SM (0x1). RST: No, D-RST: No",
        "149, NETIR_BER_EVENT Nonfatal XC0 i0 Link 01",
        "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)",
    ],
)
def test_an_applications_error_or_a_notice_is_left_out(rest):
    assert names(f"NVRM: Xid (PCI:0000:3b:00): {rest}") == []


@pytest.mark.parametrize(
    ("line", "name", "urgency"),
    [
        ("NVRM: Xid (PCI:0000:3b:00 GPU-I:05): 95, pid=7, Uncontained", "Xid 95", "reset"),
        ("NVRM: Xid (PCI:0000:3b:00 GPU-I:05 GPU-CI:00): 48, pid=7", "Xid 48", "reset"),
        ("NVRM: Xid (PCI:0000:3b:00): 92, High single-bit ECC error rate", "Xid 92", "watch"),
        (f"{CHANGE} 0x0 (None) to 0x2 (Node Reboot Required)", "Xid 154", "reset"),
        ("NVRM: Xid (PCI:0000:3b:00): 157, no spare", "Xid 157", "watch"),
        ("NVRM: Xid (PCI:0000:3b:00): 167, Timeout: Reg 0x4", "Xid 167", "reset"),
        ("NVRM: Xid (PCI:0000:3b:00): 790, a code of the future", "Xid 790", "watch"),
        ("nvidia-nvswitch0: SXid (PCI:0000:3b:00.0): 20034, Fatal, Link 30 LTSSM Fault Up", "SXid 20034", "reboot"),
    ],
)
def test_what_each_code_calls_for(line, name, urgency):
    (error,) = parse_xids(line)
    assert (error.address, error.name, error.urgency) == ("0000:3b:00.0", name, urgency)


def test_a_switchs_error_that_is_not_fatal_is_left_out():
    assert names("nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 12028, Non-fatal, Link 32 egress PRIV error") == []


@pytest.mark.parametrize(
    ("line", "was_reset"),
    [
        ("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  535.183.01", True),
        ("pci 0000:3b:00.0: [10de:2330] type 00 class 0x030200", True),
        (f"{CHANGE} 0x1 (GPU Reset Required) to 0x0 (None)", True),
        ("pci 0000:4c:00.0: [10de:2330] type 00 class 0x030200", False),
        ("NVRM: Xid (PCI:0000:3b:00): 31, pid=1, name=python, MMU Fault", False),
    ],
)
def test_only_a_later_line_about_that_gpu_shows_a_reset(line, was_reset):
    xid = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus."
    assert parse_xids(f"{xid}\n{line}")[0].was_reset == was_reset
    assert not parse_xids(f"{xid}\n{line}\n{xid}")[0].was_reset


@pytest.mark.parametrize("whole", ["119, pid=7, Timeout waiting for RPC from GSP", "149, NETIR_LINK_EVT  Fatal   XC0"])
def test_a_line_that_is_cut_off_neither_vanishes_nor_hides_a_whole_one(whole):
    start = "NVRM: Xid (PCI:0000:3b:00): "
    for end in range(1, len(whole)):
        assert parse_xids(start + whole[:end])
        assert parse_xids(f"{start}{whole}\n{start}{whole[:end]}")[0].urgency == "reset"
