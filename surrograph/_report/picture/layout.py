"""Where a scene's nodes and edges go. Every layout lies between x = 0 and the given width."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import shortest_path

from surrograph._arrays import Floats, Ints, to_numpy
from surrograph._errors import unknown
from surrograph._report import molecule
from surrograph._report.picture.formula import Formula, structural_formula
from surrograph._report.picture.scene import Scene
from surrograph._report.picture.shapes import FONT, Curve, Label, capsule, symbol
from surrograph._report.text import ems, one_line
from surrograph._report.view import View

LayoutOption = str | Mapping[Hashable, ArrayLike] | ArrayLike | None
"""What a user may give as `layout=`."""
Style = Literal["network", "sentence", "molecule", "given"]
Size = tuple[float, float]
Pair = tuple[int, int]
"""Two of a scene's nodes, the lower first."""

_NAMED = ("auto", "network", "sentence", "molecule")
_MOST_EDGES = {"network": 80, "sentence": 300, "molecule": 10**6, "given": 3000}
_LONGEST_NAME = 26
_WIDEST_NAME_INSIDE = 3.3  # in ems
_FEW_NODES = 60
_HUB_DEGREE = 10


@dataclass(frozen=True, eq=False)
class Layout:
    style: Style
    given: Floats | None = None
    """The user's position for each of the view's nodes, with y pointing up."""
    caption: str = ""

    @property
    def most_edges(self) -> int:
        """How many edges this style can show in full and stay legible."""
        return _MOST_EDGES[self.style]


@dataclass(frozen=True, eq=False)
class Placement:
    """A scene's geometry. Arrays and lists have an entry for each of its nodes."""

    xy: Floats
    half_size: Floats
    outlines: list[Floats]
    curves: dict[Pair, Curve]
    fixed_names: dict[int, Label] = field(default_factory=dict)
    loose_names: dict[int, str] = field(default_factory=dict)
    """Names for which `labels` is to find room."""
    has_text_inside: bool = False
    has_room_for_values: bool = True
    widest_edge: float = 6
    formula: Formula | None = None


def resolve_layout(view: View, layout: LayoutOption) -> Layout:
    if layout is None:
        layout = "auto"
    if not isinstance(layout, str):
        return Layout("given", _given_positions(view, layout))
    if layout not in _NAMED:
        raise unknown("layout", layout, _NAMED)
    if layout in ("auto", "molecule") and view.molecule is not None:
        has_bond_orders = view.smiles_molecule is not None
        return Layout("molecule", caption="" if has_bond_orders else "Bond orders are not shown.")
    if layout == "molecule":
        if not molecule.available():
            raise ImportError("Drawing a molecule needs RDKit: pip install rdkit.")
        raise ValueError(
            "This graph is not a known molecule. It needs a `smiles` attribute whose atoms are its "
            "nodes in order, or element symbols as node_labels= when the whole graph is explained."
        )
    if layout == "sentence" or (layout == "auto" and _reads_as_text(view)):
        return Layout("sentence")
    return Layout("network")


def place(view: View, scene: Scene, layout: Layout, size: Size) -> Placement:
    pairs = list(dict.fromkeys(pair_of(a, b) for a, b in scene.pairs.T.tolist()))
    if layout.style == "molecule":
        return _as_molecule(view, scene, pairs, size)
    names = [one_line(name, _LONGEST_NAME) for name in view.short_names(scene.nodes)]
    if layout.style == "sentence":
        return _as_sentence(names, pairs, size[0])
    node_types = view.node_types[scene.nodes].tolist()
    fit_inside = (
        not view.players.schema.heterogeneous
        and max(map(ems, names), default=0) <= _WIDEST_NAME_INSIDE
        and len(names) <= _FEW_NODES
    )
    if layout.given is None and not fit_inside and _is_hub(scene):
        return _as_tree(scene, names, node_types, pairs, size)
    given = None if layout.given is None else layout.given[scene.nodes]
    return _as_network(scene, names, node_types, pairs, size, given, fit_inside)


def pair_of(a: int, b: int) -> Pair:
    return min(a, b), max(a, b)


# Networks


def _as_network(
    scene: Scene,
    names: list[str],
    node_types: list[int],
    pairs: list[Pair],
    size: Size,
    given: Floats | None,
    fit_inside: bool,
) -> Placement:
    n_nodes = len(names)
    name_widths = FONT * np.array([ems(name) for name in names])
    if fit_inside:
        half_size = np.column_stack([np.maximum(10, name_widths / 2 + 4), np.full(n_nodes, 10)])
        margin = np.full(2, 2 * half_size.max(initial=0) + 20)
    else:
        radius = 5.5 if n_nodes <= _FEW_NODES else 3.0 if n_nodes <= 400 else 1.5
        half_size = np.full((n_nodes, 2), radius)
        margin = np.array([min(30 + name_widths.mean(), size[0] / 3), 44])
    if scene.members:
        margin += 30
    room = np.array(size) - margin

    if given is not None:
        xy = _scaled_to(room, given * [1, -1], most_scale=np.inf, most_stretch=1)
    else:
        xy = _by_distances(scene, pairs)
        if room[1] > 1.2 * room[0] and n_nodes > 8:  # on a phone, the long way goes down
            xy = xy[:, ::-1]
        xy = _scaled_to(room, xy, most_scale=95 if fit_inside else 130, most_stretch=1.5)
        clearance = half_size[:, 0] + 5
        clearance[scene.targets] += 5
        xy = _without_overlap(xy, clearance, room)
    xy += [size[0] / 2, 0]

    curves = {pair: Curve.straight(*xy[list(pair)]) for pair in pairs}
    if given is None:
        curves = {pair: _past_nodes(curve, pair, xy, half_size) for pair, curve in curves.items()}
    if not fit_inside:
        return Placement(
            xy,
            half_size,
            _symbols(xy, node_types, radius),
            curves,
            loose_names=dict(enumerate(names)),
            widest_edge=6 if n_nodes <= _FEW_NODES else 4,
        )
    labels = {
        node: Label(xy[node], name, is_bold=node in scene.targets)
        for node, name in enumerate(names)
    }
    return Placement(xy, half_size, _capsules(xy, half_size), curves, labels, has_text_inside=True)


def _by_distances(scene: Scene, pairs: list[Pair]) -> Floats:
    """Important edges are longer, which leaves room to write on them."""
    lengths = dict.fromkeys(pairs, 1.3)
    for (a, b), weight in zip(scene.ends.T.tolist(), scene.edge_marks.weight, strict=True):
        lengths[pair_of(a, b)] = 0.9 + 0.45 * float(np.sqrt(weight))
    return kamada_kawai(len(scene.nodes), tuple(lengths.items())).copy()


@lru_cache(maxsize=4)  # A page draws one scene at several widths.
def kamada_kawai(n_nodes: int, lengths: tuple[tuple[Pair, float], ...]) -> Floats:
    """Positions whose distances follow the graph's, with the long way across."""
    if n_nodes < 3:
        return np.column_stack([np.arange(n_nodes), np.zeros(n_nodes)])
    import networkx as nx

    adjacency = np.zeros((n_nodes, n_nodes))
    for pair, length in lengths:
        adjacency[pair] = length
    distances = shortest_path(adjacency, directed=False)
    is_unreachable = np.isinf(distances)
    distances[is_unreachable] = max(2, 0.7 * distances[~is_unreachable].max() + 0.7)

    # Classical scaling gives a start without tangles, and the jitter parts nodes that are twins.
    centring = np.eye(n_nodes) - 1 / n_nodes
    values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    start = vectors[:, -2:] * np.sqrt(np.abs(values[-2:]))
    start += np.random.default_rng(0).normal(0, 0.05, start.shape)
    positions = nx.kamada_kawai_layout(
        nx.empty_graph(n_nodes),
        dist={node: dict(enumerate(row)) for node, row in enumerate(distances.tolist())},
        pos=dict(enumerate(start)),
    )

    xy = np.array([positions[node] for node in range(n_nodes)])
    principal_axes = np.linalg.svd(xy - xy.mean(axis=0), full_matrices=False)[2]
    xy = xy @ principal_axes.T
    first, second = np.triu_indices(n_nodes, 1)
    drawn_distances = np.linalg.norm(xy[first] - xy[second], axis=1)
    return xy / np.median(drawn_distances / distances[first, second])


def _scaled_to(room: Floats, xy: Floats, most_scale: float, most_stretch: float) -> Floats:
    """Centred on the origin. One axis may be scaled `most_stretch` times more than the other."""
    if not len(xy):
        return xy
    extent = np.ptp(xy, axis=0)
    extent = np.maximum(extent, 1e-6 * extent.max() or 1)
    scale = np.minimum(np.maximum(room, 100) / extent, most_scale)
    centre = (xy.min(axis=0) + xy.max(axis=0)) / 2
    return (xy - centre) * np.minimum(scale, most_stretch * scale.min())


def _without_overlap(xy: Floats, radius: Floats, room: Floats) -> Floats:
    """Push apart the discs that overlap. They may grow taller than `room`, but not wider."""
    needed = radius[:, None] + radius
    np.fill_diagonal(needed, 0)
    for _ in range(60):
        offsets = xy[:, None] - xy
        distances = np.linalg.norm(offsets, axis=2)
        overlap = np.maximum(needed - distances, 0)
        if overlap.max(initial=0) < 0.5:
            break
        pushes = offsets * (overlap / np.maximum(distances, 1e-9))[..., None]
        xy = xy + 0.4 * pushes.sum(axis=1)
        xy[:, 0] = np.clip(xy[:, 0], -room[0] / 2, room[0] / 2)
    return xy


def _past_nodes(curve: Curve, pair: Pair, xy: Floats, half_size: Floats) -> Curve:
    """Bowed just enough that the edge does not seem to end at a node that it only passes."""
    others, sizes = np.delete(xy, pair, axis=0), np.delete(half_size, pair, axis=0) + 3
    for distance in (0, 7, -7, 13, -13, 19, -19, 26, -26):
        bowed = curve.bowed(distance)
        offsets = bowed.points(spacing=6)[:, None] - others
        if (np.linalg.norm(offsets / sizes, axis=2) > 1).all():
            return bowed
    return curve


# A hub's neighbours, with a line each


def _is_hub(scene: Scene) -> bool:
    n_nodes = len(scene.nodes)
    degrees = np.bincount(scene.pairs.ravel(), minlength=n_nodes)
    is_sparse = scene.ends.shape[1] < 1.5 * n_nodes
    return bool(degrees[scene.targets].sum() >= _HUB_DEGREE and is_sparse)


def _as_tree(
    scene: Scene, names: list[str], node_types: list[int], pairs: list[Pair], size: Size
) -> Placement:
    """Each node is indented under the one that joins it to the target, so that long names fit."""
    import networkx as nx

    graph = nx.empty_graph(len(names))
    graph.add_edges_from(scene.pairs.T.tolist())
    targets = list(dict.fromkeys(scene.targets.tolist()))
    paths = nx.multi_source_dijkstra_path(graph, targets)
    tree = nx.empty_graph(graph, nx.DiGraph)
    for node in scene.pairs.T.ravel().tolist():  # the most important edges first
        if len(paths.get(node, ())) > 1:
            tree.add_edge(paths[node][-2], node)
    roots = targets + [node for node in graph if node not in paths]
    lines = [node for root in roots for node in nx.dfs_preorder_nodes(tree, root)]

    depth = np.array([len(paths.get(node, [node])) - 1 for node in graph])
    indent = min(96, 0.36 * size[0] / max(depth.max(), 1))
    line_height = np.clip(size[1] / len(lines), 16, 28)
    xy = np.column_stack([30 + indent * depth, line_height * np.argsort(lines)])

    labels, radius = {}, 5.5
    for node, name in enumerate(names):
        at = xy[node] + [radius + (10 if node in targets else 5), 0]
        name = one_line(name, int((size[0] - at[0]) / (0.7 * FONT)))
        labels[node] = Label(at, name, is_bold=node in targets, has_halo=True, align="start")

    # Names are on the right, so edges come in from the left.
    curves = {}
    for a, b in pairs:
        left, upper, lower = min(xy[a, 0], xy[b, 0]), *sorted(xy[[a, b], 1])
        if tree.has_edge(a, b) or tree.has_edge(b, a):
            control = [left, lower]
        else:
            control = [left - min(36, 14 + (lower - upper) / 5), (upper + lower) / 2]
        curves[a, b] = Curve(xy[a], np.array(control), xy[b])
    half_size, outlines = np.full((len(names), 2), radius), _symbols(xy, node_types, radius)
    return Placement(xy, half_size, outlines, curves, labels, has_room_for_values=False)


# Sentences


def _reads_as_text(view: View) -> bool:
    """Whether a whole graph's labels are mostly different words in lower case."""
    players, labels = view.players, view.players.node_labels
    if labels is None or players.node_names is not None or players.schema.heterogeneous:
        return False
    if view.task.is_local or not 2 <= len(labels) <= 120:
        return False
    words = {label for label in labels if label.islower() and re.fullmatch(r"[^\W\d_]+", label)}
    return len(words) >= 0.4 * len(labels) and not any(" " in label for label in labels)


def _as_sentence(words: list[str], pairs: list[Pair], width: float) -> Placement:
    """Along a line if the words fit, then with the words tilted, and else downwards."""
    n_words = len(words)
    half_size = np.array([[max(9, ems(word) * (FONT + 1) / 2 + 6), 10.5] for word in words])
    spans = 2 * half_size[:, 0] + 5
    tilted_step = (width - 70) / n_words
    is_tilted = spans.sum() > width >= 500 and tilted_step >= 15
    is_downwards = spans.sum() > width and not is_tilted
    heights = {(a, b): 14 + 13 * (b - a) ** 0.65 for a, b in pairs}

    if is_tilted:
        half_size = np.full((n_words, 2), 5.0)
        xy = np.column_stack([60 + tilted_step * np.arange(n_words), np.zeros(n_words)])
        labels = [
            Label(at + np.array([2, 11]), word, align="end", tilt=50)
            for at, word in zip(xy, words, strict=True)
        ]
    else:
        xy = np.column_stack([np.cumsum(spans) - spans / 2, np.zeros(n_words)])
        if is_downwards:
            left = max(heights.values(), default=0)
            xy = np.column_stack([left + half_size[:, 0], 28 * np.arange(n_words)])
        labels = [Label(at, word, FONT + 1) for at, word in zip(xy, words, strict=True)]

    # The arcs stand on the words' top or, in a column, on their left.
    feet = xy - half_size * ([1, 0] if is_downwards else [0, 1])
    curves = {
        (a, b): Curve.straight(feet[a], feet[b]).bowed(-height if is_downwards else height)
        for (a, b), height in heights.items()
    }
    return Placement(
        xy,
        half_size,
        _capsules(xy, half_size),
        curves,
        dict(enumerate(labels)),
        has_text_inside=not is_tilted,
        widest_edge=5,
    )


# Molecules


def _as_molecule(view: View, scene: Scene, pairs: list[Pair], size: Size) -> Placement:
    atoms = view.players.node_id[scene.nodes].tolist()
    # A group's name says more than its atoms' numbers, and needs room around the formula.
    numbers = [one_line(view.node_keys[node], 12) for node in scene.nodes]
    formula = structural_formula(
        view.molecule,
        size,
        notes={} if scene.members else dict(zip(atoms, numbers, strict=True)),
        margin=0.12 * size[0] if scene.members else 10,
        is_skeletal=view.smiles_molecule is not None,
    )
    xy = formula.xy[atoms]
    half_size = np.full((len(atoms), 2), max(7, 0.27 * formula.bond_length))
    return Placement(
        xy,
        half_size,
        _capsules(xy, half_size),
        {pair: Curve.straight(*xy[list(pair)]) for pair in pairs},
        has_text_inside=True,
        has_room_for_values=False,
        widest_edge=0.32 * formula.bond_length,
        formula=formula,
    )


def _capsules(xy: Floats, half_size: Floats) -> list[Floats]:
    return [capsule(at, *half) for at, half in zip(xy, half_size, strict=True)]


def _symbols(xy: Floats, node_types: list[int], radius: float) -> list[Floats]:
    return [symbol(at, node_type, radius) for at, node_type in zip(xy, node_types, strict=True)]


def _given_positions(view: View, layout: LayoutOption) -> Floats:
    node_ids: Ints = view.players.node_id
    if isinstance(layout, Mapping):
        for key in view.node_keys:
            if key not in layout:
                raise ValueError(f"layout= has no position for node {key!r}.")
        xy = np.array([to_numpy(layout[key]) for key in view.node_keys], dtype=float)
    else:
        xy, n_nodes = to_numpy(layout).astype(float), sum(view.players.schema.node_counts)
        if xy.shape != (n_nodes, 2):
            raise ValueError(
                f"layout= must hold x and y for each of {n_nodes} nodes; got {xy.shape}."
            )
        xy = xy[node_ids]
    if xy.shape != (len(node_ids), 2) or not np.isfinite(xy).all():
        raise ValueError("Each position in layout= must be two finite numbers.")
    return xy
