#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _probe
short_description: Have probe listeners dial their peers
description:
  - Internal to the role C(fabric_plan). It may change in any release.
options:
  order:
    description: For this node's own listener, as JSON.
    type: str
    required: true
  relayed:
    description: The orders for other nodes' listeners, by host, as JSON.
    type: str
    required: true
  switch_query:
    description: What to ask the fabric about its switches.
    type: dict
extends_documentation_fragment:
  - gpufabric.nccl._common
version_added: 0.1.0
author: The gpufabric.nccl maintainers
"""

import asyncio
import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host.switches import answer_switch_query
from ..module_utils._probe.relay import carry_own, carry_to_others

ARGUMENT_SPEC = {
    # The order comes as text, because no_log would blank each address of a mapping in the result too.
    "order": {"type": "str", "required": True, "no_log": True},
    "relayed": {"type": "str", "required": True, "no_log": True},
    "switch_query": {"type": "dict"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENT_SPEC, supports_check_mode=True)
    probed = asyncio.run(carry_own(json.loads(module.params["order"])))
    # Peers would otherwise blame this node's network for a listener that is gone.
    if probed is None:
        module.fail_json(
            msg="This node's probe listener has ended. Either fabric_plan_listen_seconds is too short, "
            "or the node kills a login's processes when it logs out (KillUserProcesses in logind.conf)."
        )
    relayed = asyncio.run(carry_to_others(json.loads(module.params["relayed"])))
    query = module.params["switch_query"]
    switch_answer = answer_switch_query(query) if query else None
    module.exit_json(changed=False, probed=probed, relayed=relayed, switch_answer=switch_answer)


if __name__ == "__main__":
    main()
