"""Run the engine's steps in a plain loop, over simulated nodes and without Ansible."""

from dataclasses import asdict

from ansible_collections.gpufabric.nccl.plugins.module_utils._model.survey import Probe
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._core.findings import step_failure
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.members import Member
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.planning import Scope, start_planning
from ansible_collections.gpufabric.nccl.plugins.plugin_utils._engine.steps import CallError, answer_to
from tests.simulation import Simulation


class Nodes:
    """Answers as the modules would. `failing` holds (host, module) for the calls that fail."""

    def __init__(self, hosts, *, failing=(), busy=(), unreached_by_relays=()):
        self.simulation = Simulation(hosts)
        self.failing, self.busy, self.unreached_by_relays = set(failing), set(busy), set(unreached_by_relays)
        self.calls, self.listening = [], set()

    def run(self, step):
        while step.requests:
            answers = {host: answer_to(request, _Node(self, host)) for host, request in step.requests.items()}
            step = step.advance(answers)
        return step

    def plan(self, hosts=None, **scope):
        hosts = hosts or list(self.simulation.hosts)
        return self.run(start_planning([Member(name=name) for name in hosts], {"": Scope(hosts=hosts, **scope)}))

    def callers(self, module):
        return [host for host, called in self.calls if called == module]

    def answer(self, host, call):
        self.calls.append((host, call.module))
        if (host, call.module) in self.failing:
            raise CallError(step_failure(host, call.purpose, "planted"))
        return getattr(self, call.module)(host, **call.arguments)

    def _survey(self, host, *, ask_busy, **_):
        self.listening.add(host)
        survey = asdict(self.simulation.surveys[host])
        return {"survey": survey, "nccl_conf": {}, "pcie": None, "is_busy": ask_busy and host in self.busy}

    def _probe(self, host, *, order, relayed, switch_query=None):
        orders = {name: each for name, each in relayed.items() if name not in self.unreached_by_relays}
        answers = {name: self._dial(name, each) for name, each in orders.items()}
        return {"probed": self._dial(host, order), "relayed": answers, "switch_answer": None}

    def _stop_listeners(self, host, *, own, others):
        """A simulated listener's token is its host's name."""
        self.listening -= {own, *(other["token"] for other in others)}
        return {}

    def _dial(self, host, order):
        return [asdict(self.simulation._dial(host, Probe(**probe))) for probe in order["probes"]]


class _Node:
    def __init__(self, nodes, host):
        self._nodes, self._host = nodes, host

    def call(self, call):
        return self._nodes.answer(self._host, call)
