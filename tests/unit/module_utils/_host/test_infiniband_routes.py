from types import SimpleNamespace

import pytest

from ansible_collections.gpufabric.nccl.plugins.module_utils._host import infiniband_routes
from ansible_collections.gpufabric.nccl.plugins.module_utils._parsers.ibtracert import parse_route

TO_A_LEAF = '[1] -> switch port {0x0000000000200000}[1] lid 2-2 "leaf0"\n'


@pytest.mark.parametrize("text", ["", "\x00garbled", TO_A_LEAF, TO_A_LEAF + '[2] -> router port {0x1}[1] lid 5-5 "r"'])
def test_a_route_that_reaches_no_host_is_no_route(text):
    assert parse_route(text) == []


@pytest.mark.parametrize(("text", "lid"), [("0x1a", 26), ("0x0", None), (None, None)])
def test_a_port_without_a_lid_has_none(monkeypatch, text, lid):
    monkeypatch.setattr(infiniband_routes, "read_text", lambda _: text)
    assert infiniband_routes.read_lid("mlx5_0", "1") == lid


def load_after(monkeypatch, words_sent):
    answers = [f"PortXmitData:....{words}\nPortRcvData:....5\n" for words in (1000, words_sent)]
    answers.append("SymbolErrorCounter:....12\nPortRcvErrors:....0\nPortXmitWait:....99\n")
    monkeypatch.setattr(infiniband_routes, "run", lambda *_: SimpleNamespace(ok=True, stdout=answers.pop(0)))
    monkeypatch.setattr(infiniband_routes, "time", SimpleNamespace(monotonic=[2, 0].pop, sleep=lambda _: None))
    return infiniband_routes.read_port_load("mlx5_0", "1", "2", "7")


def test_the_data_counters_count_words_of_four_bytes(monkeypatch):
    load = load_after(monkeypatch, 1000 + 6_250_000_000)
    assert (load.gbit_s, load.errors) == (100, {"SymbolErrorCounter": 12})


def test_counters_that_were_cleared_meanwhile_show_nothing(monkeypatch):
    assert load_after(monkeypatch, 3) is None
