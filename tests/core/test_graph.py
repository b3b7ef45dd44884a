import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import surrograph as sg
from surrograph._graph import pair_directions

edge_lists = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), min_size=1, max_size=30)


@pytest.mark.parametrize(
    "held",
    [
        [[0, 1, 2], [1, 2, 0]],
        ((0, 1, 2), (1, 2, 0)),
        np.array([[0, 1, 2], [1, 2, 0]], dtype=np.uint8),
        np.array([[0, 1, 2], [1, 2, 0]], dtype=float),
        np.array([[0, 1, 2], [1, 2, 0]], dtype=object),
        pd.DataFrame({"from": [0, 1, 2], "to": [1, 2, 0]}).T,
        [["n2", "n9", "n10"], ["n9", "n10", "n2"]],
    ],
)
def test_edge_lists_as_people_hold_them(held):
    assert sg.Graph(held).edge_index.tolist() == [[0, 1, 2], [1, 2, 0]]


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([(0, 1), (1, 2), (2, 0)], {}, "transpose"),
        ([[0, 1], [1]], {}, "equal length"),
        ([0, 1], {}, "2 x m"),
        ([[0, -1], [1, 0]], {}, "negative"),
        ([[0, 0.5], [1, 0]], {}, "whole numbers"),
        ([[0, np.nan], [1, 0]], {}, "missing"),
        ([["a", None], ["b", "a"]], {}, "missing"),
        ([[0, 5], [1, 0]], {"num_nodes": 3}, "node 5"),
        ([[0], [10**12]], {}, "as strings"),
        ([[0], [1]], {"node_names": ["a", "a"]}, "node_labels"),
        ([["a"], ["c"]], {"node_names": ["a", "b"]}, "'c'"),
        ([[0], [1]], {"node_labels": ["a"]}, "1 entries for 2"),
    ],
)
def test_malformed_graphs_are_refused(edges, options, message):
    with pytest.raises(ValueError, match=message):
        sg.Graph(edges, **options)


def test_the_graph_does_not_share_the_callers_array():
    edges = np.array([[0, 1], [1, 0]])
    graph = sg.Graph(edges)
    edges[0, 0] = 1
    assert graph.edge_index[0, 0] == 0


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix, list])
def test_adjacency_goes_there_and_back(form):
    matrix = np.array([[0, 2.0, 0], [0, 1, 3], [0, 0, 0]])
    graph = sg.Graph.from_adjacency(form(matrix))
    assert graph.edge_index.tolist() == [[0, 1, 1], [1, 1, 2]]
    assert (graph.adjacency() == matrix).all()
    assert graph.adjacency([True, True, False], sparse=True).sum() == 3


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph])
def test_from_networkx_matches_its_adjacency(kind):
    source = kind([("b", (1, 2)), ("b", "a"), ("b", "a")])
    source.add_node("alone")
    graph = sg.Graph.from_networkx(source)
    assert graph.node_names == ("b", (1, 2), "a", "alone")
    assert (graph.adjacency() == nx.to_numpy_array(source)).all()


@given(edge_lists, st.integers(0, 7), st.integers(0, 4))
def test_neighbourhoods_match_networkx(pairs, centre, hops):
    graph = sg.Graph(np.array(pairs).T, 8)
    peer = nx.empty_graph(8, nx.DiGraph)
    peer.add_edges_from(pairs)
    for flow, view in [("out", peer), ("in", peer.reverse()), ("both", peer.to_undirected())]:
        expected = sorted(nx.single_source_shortest_path_length(view, centre, hops))
        assert graph.neighbours.within([centre], hops, flow).tolist() == expected


@given(edge_lists, st.randoms(use_true_random=False))
def test_pairing_joins_opposite_edges_whatever_their_order(pairs, random):
    pairs = [pair for pair in pairs if pair[0] != pair[1]]

    def rows_of(pairs):
        graph = sg.Graph(np.array(pairs).T, 8)
        edges, rows = pair_directions(graph, np.arange(len(pairs)))
        return [[pairs[e] for e in edges[rows == row]] for row in np.unique(rows)]

    rows = rows_of(pairs)
    assert rows == rows_of(random.sample(pairs, len(pairs)))
    assert all(len(row) == 1 or row == [row[0], row[0][::-1]] for row in rows)
    undirected = {tuple(sorted(pair)) for pair in pairs}
    assert len(rows) == sum(max(pairs.count(p), pairs.count(p[::-1])) for p in undirected)


def test_relations_pair_by_name_or_by_content():
    ahead, back, other = [[0, 1], [1, 2]], [[2, 1], [1, 0]], [[0], [0]]
    graph = sg.Graph.from_types(
        {
            ("u", "rates", "m"): ahead,
            ("u", "buys", "m"): [[0, 0], [0, 2]],
            ("m", "bought_by", "u"): [[0, 2], [0, 0]],
            ("m", "rev_rates", "u"): back,
            ("m", "shown_to", "u"): other,
        },
        {"u": 2, "m": 3},
    )
    assert graph.reverse_types == (3, 2, 1, 0, 4)
