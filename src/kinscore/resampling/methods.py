"""The bootstraps by name."""

from kinscore.data import Dataset
from kinscore.linalg.threads import own_threads
from kinscore.resampling.community import CommunityBootstrap
from kinscore.resampling.contract import Bootstrap
from kinscore.resampling.iid import IidBootstrap
from kinscore.resampling.subgraph import SubgraphBootstrap


@own_threads()
def make_bootstrap(data: Dataset, method: str = "community", seed: int = 0) -> Bootstrap:
    if method != "community":
        return {"subgraph": SubgraphBootstrap, "iid": IidBootstrap}[method](data, seed)
    entities = None if data.timeline is None else data.timeline.entity
    return CommunityBootstrap(data.graph, data.observed.labelled & (data.weight > 0), seed, entities)
