import json

import pytest
import yaml
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufabric.nccl.plugins.filter import parse_nccl_log, parse_nccl_tests, parse_nvbandwidth
from tests.tool_output import NCCL_TESTS, NVBANDWIDTH, startup

INPUTS = {parse_nccl_log: startup(1), parse_nccl_tests: NCCL_TESTS, parse_nvbandwidth: NVBANDWIDTH}


def call(plugin, text):
    return plugin.FilterModule().filters()[yaml.safe_load(plugin.DOCUMENTATION)["name"]](text)


@pytest.mark.parametrize("plugin", INPUTS)
def test_a_filter_returns_plain_data_with_the_documented_keys(plugin):
    result = call(plugin, INPUTS[plugin])
    assert json.loads(json.dumps(result)) == result
    documented = yaml.safe_load(plugin.RETURN)["_value"]["contains"]
    assert set(result[0] if isinstance(result, list) else result) == set(documented)


@pytest.mark.parametrize("plugin", INPUTS)
@pytest.mark.parametrize("value", [None, ["a line"], {"stdout": ""}])
def test_anything_but_text_is_refused(plugin, value):
    with pytest.raises(AnsibleFilterError, match="takes text"):
        call(plugin, value)


@pytest.mark.parametrize("plugin", [parse_nccl_tests, parse_nvbandwidth])
def test_empty_output_is_refused(plugin):
    with pytest.raises(AnsibleFilterError, match="The output is empty"):
        call(plugin, "")


def test_an_empty_log_fails():
    assert call(parse_nccl_log, "")["verdict"] == "fail"
