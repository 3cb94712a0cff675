"""Which jobs a run has to do, and which of them can start."""

import heapq
from collections import defaultdict

from worthit.jobs.graph import Graph
from worthit.store import weights
from worthit.store.store import Store


def lacking(graph: Graph, store: Store) -> list[str]:
    return [key for key in graph.jobs if store.result(key) is None]


def _users(graph: Graph, keys: list[str]) -> dict[str, set[str]]:
    """Each classifier that some of these jobs read, and those jobs."""
    users = defaultdict(set)
    for key in keys:
        if classifier := graph.jobs[key].needs.classifier:
            users[classifier].add(key)
    return dict(users)


def weights_needed(graph: Graph, keys: list[str]) -> dict[str, set[str]]:
    return _users(graph, [key for key in keys if graph.jobs[key].needs.weights])


def to_do(graph: Graph, store: Store, keep_weights: frozenset[str] = frozenset()) -> list[str]:
    """The jobs that the store lacks, and the classifiers whose dropped weights they need."""
    keys = lacking(graph, store)
    wanted, needed = set(keys), {*weights_needed(graph, keys), *keep_weights}
    # A classifier that is rebuilt may itself go on from another.
    while rebuilt := [key for key in needed - wanted if not weights.whole(store, key)]:
        wanted.update(rebuilt)
        needed = set(weights_needed(graph, rebuilt))
    return [key for key in graph.jobs if key in wanted]


class Schedule:
    """Hands out the earliest job whose parents are done."""

    def __init__(self, graph: Graph, keys: list[str]) -> None:
        self._order = _as_needed(graph, keys)
        self._rank = {key: rank for rank, key in enumerate(self._order)}
        self._waits_for = {key: set(graph.jobs[key].parents) & self._rank.keys() for key in keys}
        self._children = defaultdict(list)
        for key, parents in self._waits_for.items():
            for parent in parents:
                self._children[parent].append(key)
        self._ready = sorted(self._rank[key] for key in keys if not self._waits_for[key])

    @property
    def ready(self) -> int:
        """The number of jobs that could start now."""
        return len(self._ready)

    def take(self) -> str | None:
        return self._order[heapq.heappop(self._ready)] if self._ready else None

    def put_back(self, key: str) -> None:
        heapq.heappush(self._ready, self._rank[key])

    def finish(self, key: str) -> None:
        """Free a job's children. Those of a job that failed are simply never freed."""
        for child in self._children[key]:
            self._waits_for[child].discard(key)
            if not self._waits_for[child]:
                self.put_back(child)


def _as_needed(graph: Graph, keys: list[str]) -> list[str]:
    """The graph's order, with two changes.

    A round of a chain waits until a job needs it, so that the baseline's scores come first. And a
    classifier's predictions follow it at once, so that its weights can leave the cache.
    """
    wanted, users = set(keys), _users(graph, keys)
    position = {key: number for number, key in enumerate(keys)}
    order: dict[str, None] = {}
    for key in sorted(keys, key=lambda key: graph.jobs[key].waits):
        if key not in order:
            needs = graph.ancestry(key, *users.get(key, ())) & wanted
            order.update(dict.fromkeys(sorted(needs, key=position.__getitem__)))
    return list(order)
