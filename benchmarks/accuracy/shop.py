"""A typed recommender whose links have planted paths (after Zhang et al. 2023).

A user likes an item if it shares an attribute with one that they bought. The paths
user - bought item - attribute - item are the right explanation. Friends and sellers are noise.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import HeteroConv, SAGEConv

import surrograph as sg
from benchmarks.accuracy.models import trained
from surrograph.extend import result_of
from surrograph_pyg._peers import peer_scores

LIKES = ("user", "likes", "item")
KINDS = ("sum", "mean")
_COUNTS = {"user": 300, "item": 400, "attribute": 30, "seller": 40}
# How many edges of each type leave each of its sources.
_DEGREES = {
    ("user", "bought", "item"): 3,
    ("item", "has", "attribute"): 2,
    ("item", "sold_by", "seller"): 1,
    ("user", "knows", "user"): 1,
}
_PEERS = ("gradient", "integrated_gradients")
_WIDTH, _STEPS, _PAIRS = 48, 600, 6000


@dataclass(frozen=True)
class Shop:
    graph: HeteroData
    likes: torch.Tensor
    """Users by items. The first four fifths of the users are for training."""

    @property
    def n_training_users(self) -> int:
        return len(self.likes) * 4 // 5

    def path_edges(self, user: int, item: int) -> set[frozenset[tuple[str, int]]]:
        """The edges on the planted paths of a link, each as its two typed ends."""
        bought, has = (self.graph[name].edge_index.T.tolist() for name in ("bought", "has"))
        wanted = {attribute for owner, attribute in has if owner == item}
        basket = {product for buyer, product in bought if buyer == user}
        edges = set()
        for product, attribute in has:
            if product in basket and attribute in wanted:
                path = [("user", user), ("item", product), ("attribute", attribute), ("item", item)]
                edges |= {frozenset(path[step : step + 2]) for step in range(3)}
        return edges

    def is_planted(self, path: tuple[tuple[str, int], ...]) -> bool:
        """Only "bought" joins a user to an item, and only "has" an item to an attribute."""
        return [kind for kind, _ in path] == ["user", "item", "attribute", "item"]


class Recommender(nn.Module):
    """Two GraphSAGE layers for each type of edge, and a dot product."""

    def __init__(self, graph: HeteroData, aggregation: str) -> None:
        super().__init__()
        self.embed = nn.ModuleDict(
            {kind: nn.Linear(x.shape[1], _WIDTH) for kind, x in graph.x_dict.items()}
        )
        self.threshold = nn.Parameter(torch.tensor(2.0))
        self.convs = nn.ModuleList(
            HeteroConv({kind: SAGEConv(_WIDTH, _WIDTH, aggregation) for kind in graph.edge_types})
            for _ in range(2)
        )

    def forward(self, x_dict, edge_index_dict, edge_label_index):
        states = {kind: self.embed[kind](x) for kind, x in x_dict.items()}
        states = {
            kind: F.layer_norm(F.elu(x), (_WIDTH,))
            for kind, x in self.convs[0](states, edge_index_dict).items()
        }
        states = self.convs[1](states, edge_index_dict)
        users, items = edge_label_index
        return (states["user"][users] * states["item"][items]).sum(
            dim=1
        ) / _WIDTH**0.5 - self.threshold


def shop(seed: int) -> Shop:
    rng, graph, matrices = np.random.default_rng(seed), HeteroData(), {}
    for kind, count in _COUNTS.items():
        named = kind in ("attribute", "seller")
        graph[kind].x = torch.eye(count) if named else torch.ones(count, 1)
    for (source, name, target), degree in _DEGREES.items():
        chances = rng.random((_COUNTS[source], _COUNTS[target]))
        if source == target:
            np.fill_diagonal(chances, 1)
        linked = torch.tensor(chances.argsort(axis=1).argsort(axis=1) < degree)
        if source == target:
            graph[source, name, target].edge_index = (linked | linked.T).nonzero().T.contiguous()
            continue
        graph[source, name, target].edge_index = edges = linked.nonzero().T.contiguous()
        graph[target, f"rev_{name}", source].edge_index = edges.flip(0)
        matrices[name] = linked.float()
    return Shop(graph, matrices["bought"] @ matrices["has"] @ matrices["has"].T > 0)


def recommender(data: Shop, aggregation: str, seed: int, n_steps: int = _STEPS) -> Recommender:
    def steps() -> list[torch.Tensor]:
        sizes = data.n_training_users, _COUNTS["item"]
        return [torch.stack([torch.randint(n, (_PAIRS,)) for n in sizes]) for _ in range(n_steps)]

    def scored(model: nn.Module, pairs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = model(data.graph.x_dict, data.graph.edge_index_dict, pairs)
        return torch.stack([torch.zeros_like(logits), logits], 1), data.likes[*pairs].long()

    torch.manual_seed(seed)
    model = Recommender(data.graph, aggregation)
    return trained(model, f"Shop-{aggregation}-{seed}-{n_steps}", steps, 0.003, scored=scored)


def predicted_links(
    data: Shop, model: Recommender, seed: int, count: int
) -> tuple[list[tuple], float]:
    """Some new users' links that are rightly predicted, and the accuracy on all of theirs."""
    graph, pairs = data.graph, torch.ones_like(data.likes).nonzero().T
    pairs = pairs[:, pairs[0] >= data.n_training_users]
    with torch.no_grad():
        is_liked = model(graph.x_dict, graph.edge_index_dict, pairs) > 0
    bought = set(map(tuple, graph["bought"].edge_index.T.tolist()))
    right = pairs[:, is_liked & data.likes[*pairs]].T.tolist()
    new = [(LIKES, *pair) for pair in right if tuple(pair) not in bought]
    links = [new[i] for i in np.random.default_rng(seed).permutation(len(new))[:count]]
    return links, float((is_liked == data.likes[*pairs]).float().mean())


def edge_aucs(aggregation: str, seed: int, count: int) -> pd.DataFrame:
    """Each method's mean AUC, over new users' links that are rightly predicted."""
    data = shop(seed)
    model, graph = recommender(data, aggregation, seed), data.graph
    links, accuracy = predicted_links(data, model, seed, count)
    explainer = sg.Explainer(model, graph, returns="logits", rng=seed, progress=False)
    results = explainer.explain_many(links=links)
    peers = {name: peer_scores(name, model, results, seed) for name in _PEERS}
    rows = []
    for i, (link, exp) in enumerate(zip(links, results, strict=True)):
        edges, paths = exp.edges, data.path_edges(*link[1:])
        ends = zip(edges.edge_type, edges.source, edges.target, strict=True)
        truth = [frozenset([(kind[0], a), (kind[2], b)]) in paths for kind, a, b in ends]
        scores = {"surrograph": edges.importance, "surrograph's coef": edges.coef}
        for name, each in peers.items():
            sizes, signed = (by_row(exp, values) for values in (np.abs(each[i]), each[i]))
            scores |= {f"{name}, size": sizes, f"{name}, signed": signed}
        rows += [(method, roc_auc_score(truth, values)) for method, values in scores.items()]
    table = pd.DataFrame(rows, columns=["method", "auc"]).groupby("method", sort=False).mean()
    return table.reset_index().assign(model_accuracy=accuracy)


def by_row(exp: sg.Explanation, scores: np.ndarray) -> np.ndarray:
    """Summed over each edge's directions, in the order of `exp.edges`."""
    result = result_of(exp)
    rows = result.players.edge_row[result.players.edge_row >= 0]
    return np.bincount(rows, scores[result.players.playing_edges])[result.analysis.order("edges")]
