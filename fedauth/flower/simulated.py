"""A simulation whose devices run on Flower's SuperNodes, however many of those there are.

The scenario says how many devices there are, and each SuperNode stands in for a share of them.
A node rebuilds the devices from the run config, since their keys and data follow from the seed.
"""

import atexit
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import cast

from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.serverapp import Grid

from fedauth.app.results import Results
from fedauth.federation.bulletin import Bulletin
from fedauth.federation.sandbox import seeded_key
from fedauth.federation.selection import wait_for_nodes
from fedauth.federation.wrapped_grid import WrappedGrid
from fedauth.flower.run_config import RPC_VARIABLE, RunConfig
from fedauth.flower_internals.core import SUPERLINK_NODE_ID
from fedauth.flower_internals.transport import make_message
from fedauth.ledger.records import Domain
from fedauth.ledger.terms import Trustee
from fedauth.parallel import Progress, unwatched
from fedauth.scratch import scratch_folder
from fedauth.simulation import run
from fedauth.simulation.nodes import Nodes, Published
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.world import World
from fedauth.threads import one_thread

_SHARE = "fedauth.share"  # the record that lists the devices that a message is for
_LARGEST_SHARE = 32  # devices that train for one message, which then holds all their updates
_FIRST_DEVICE = SUPERLINK_NODE_ID + 1


def simulate(config: RunConfig, grid: Grid, out: Path, progress: Progress) -> Results:
    """Run the scenario in a run config, as `fedauth simulate` would."""
    scenario = Scenario.parse(config.settings())
    wait_for_nodes(grid, 1, config.patience)
    with scratch_folder() as scratch:
        return run.simulate(
            scenario,
            out,
            rpc=os.environ.get(RPC_VARIABLE),
            resume=config.resume,
            scratch=scratch,
            progress=progress,
            engine=lambda nodes, published: nullcontext(
                SharedGrid(grid, nodes, published, scratch)
            ),
        )


class SharedGrid(WrappedGrid):
    """Has a node for each device, and deals their messages out among the inner grid's nodes."""

    def __init__(self, inner: Grid, nodes: Nodes, published: Published, scratch: Path) -> None:
        super().__init__(inner)
        self._nodes, self._published, self._scratch = nodes, published, scratch

    def get_node_ids(self) -> Iterable[int]:
        return range(_FIRST_DEVICE, _FIRST_DEVICE + len(self._nodes.keys))

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterator[Message]:
        """Deliver every message. No device is ever late, so results never depend on time."""
        alike = defaultdict[int, list[Message]](list)
        for message in messages:
            alike[id(message.content)].append(message)
        for group in alike.values():
            while group:
                hosts = [*self.inner.get_node_ids()]
                is_training = group[0].metadata.message_type == "train"
                count = _LARGEST_SHARE * len(hosts) if is_training else len(group)
                yield from self._exchange(group[:count], hosts)
                del group[:count]

    def _exchange(self, messages: Sequence[Message], hosts: Sequence[int]) -> Iterator[Message]:
        nodes, kind = self._nodes, messages[0].metadata.message_type
        content = Bulletin(
            seed=nodes.scenario.seed,
            domain=nodes.domain,
            trustees=tuple(nodes.trustees),
            open_round=self._published(),
        ).added_to(messages[0].content)
        asked = {message.metadata.dst_node_id: message for message in messages}

        def for_host(host: int, devices: list[int]) -> Message:
            share = ConfigRecord({"devices": devices, "scratch": str(self._scratch)})
            return Message(RecordDict({**content, _SHARE: share}), host, kind)

        shares = ((host, [*asked][start :: len(hosts)]) for start, host in enumerate(hosts))
        for reply in self.inner.send_and_receive([for_host(*s) for s in shares if s[1]]):
            if reply.has_error():
                yield reply
                continue
            answers = defaultdict[int, RecordDict](RecordDict)
            for label, record in reply.content.items():
                device, _, name = label.partition("/")
                answers[int(device)][name] = record
            yield from (Message(answers[device], reply_to=asked[device]) for device in answers)


def answer(config: RunConfig, message: Message, context: Context) -> Message:
    """On a SuperNode: answer for each of the devices that a message lists."""
    bulletin, share = Bulletin.of(message.content), message.content.config_records[_SHARE]
    answers = RecordDict()
    with one_thread():
        scenario, scratch = Scenario.parse(config.settings()), Path(str(share["scratch"]))
        nodes = _rebuild(scenario.model_dump_json(), bulletin.domain, bulletin.trustees, scratch)
        app = nodes.app(lambda: bulletin.open_round)
        for device in cast(list[int], share["devices"]):
            metadata = copy(message.metadata)
            metadata.dst_node_id, place = device, {"partition-id": device - _FIRST_DEVICE}
            own = Context(context.run_id, device, {**place}, RecordDict(), {})
            reply = app(make_message(metadata, message.content), own)
            answers.update({f"{device}/{name}": record for name, record in reply.content.items()})
    return Message(answers, reply_to=message)


@lru_cache(maxsize=1)
def _rebuild(settings: str, domain: Domain, trustees: tuple[Trustee, ...], scratch: Path) -> Nodes:
    """On the requester's machine, its scratch folder has the preprocessing already."""
    if not scratch.is_dir():
        atexit.register((stack := ExitStack()).close)
        scratch = stack.enter_context(scratch_folder())
    world = World.gather(Scenario.model_validate_json(settings), scratch)
    scenario, population = world.scenario, world.population
    keys = [seeded_key(scenario.seed, device.index) for device in population.devices]
    data = population.local_data(unwatched)
    return Nodes(scenario, population.validator.trainer, domain, trustees, keys, data)
