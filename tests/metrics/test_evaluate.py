import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import surrograph as sg
from tests.selection.games import network, play, softmax

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.StatisticsWarning")

N, CLASSES = 12, 3
RNG = np.random.default_rng(0)
PAIRS = np.array(np.triu(RNG.random((N, N)) < 0.3, 1).nonzero())
EDGES = np.hstack([PAIRS, PAIRS[::-1]])
M = PAIRS.shape[1]
X, Y = RNG.normal(size=(N, CLASSES)), RNG.integers(CLASSES, size=N)
TRUTH, SCORES = np.tile(RNG.random(M) < 0.4, 2), RNG.random(2 * M)
NODES = [7, 2, 5, 0, 9, 4]


def predict(adj_mask):
    matrix = np.eye(N)
    matrix[tuple(EDGES[::-1, adj_mask])] = 0.6
    return matrix @ np.tanh(matrix @ X)


@pytest.fixture(scope="module")
def explainer():
    return sg.Explainer(predict, sg.Graph(EDGES, N), returns="logits", hops=2, n_samples=300)


@pytest.fixture(scope="module")
def results(explainer):
    return explainer.explain_many(NODES, rng=0)


def outputs_by_hand(results, choose):
    """Probabilities on the whole graph, with only the chosen edges, and without them."""
    rows = []
    for exp in results:
        chosen = choose(exp.edges)
        kept, deleted = np.ones((2, 2 * M), bool)
        kept[exp.directed_edges.edge_id] = False
        for column in (chosen.edge_id, chosen.reverse_id):
            kept[column], deleted[column] = True, False
        rows.append([softmax(predict(m)[exp.target]) for m in (kept | True, kept, deleted)])
    return np.array(rows).swapaxes(0, 1)


@pytest.mark.parametrize("method", ["surrograph", "peer"])
def test_every_form_of_fidelity_against_its_formula(explainer, results, method):
    def choose(edges):
        peer = edges.assign(peer=SCORES[edges.edge_id] + SCORES[edges.reverse_id])
        return edges.head(3) if method == "surrograph" else peer.nlargest(3, "peer")

    whole, kept, deleted = outputs_by_hand(results, choose)
    at, y, predicted = np.arange(len(NODES)), Y[NODES], whole.argmax(axis=1)
    wanted = {"fidelity": np.abs(whole - kept)[at, y].mean()}
    for name, part in [("fid_plus", deleted), ("fid_minus", kept)]:
        right = (predicted == y).astype(int) - (part.argmax(axis=1) == y)
        wanted[name] = (part.argmax(axis=1) != predicted).mean()
        wanted[f"{name}_prob"] = np.abs(whole - part)[at, predicted].mean()
        wanted[f"phenomenon_{name}"] = np.abs(right).mean()
        wanted[f"phenomenon_{name}_prob"] = np.abs(whole - part)[at, y].mean()
    plus, minus = wanted["fid_plus_prob"], wanted["fid_minus_prob"]
    wanted["characterization_prob"] = 2 / (1 / plus + 1 / (1 - minus))
    plus, minus = wanted["fid_plus"], wanted["fid_minus"]
    wanted["characterization"] = 2 * plus * (1 - minus) / (1 - minus + plus)

    table = explainer.evaluate(results, 3, labels=Y, scores={"peer": SCORES}).table
    assert table.method.tolist() == ["surrograph", "peer", "random"]
    assert table.set_index("method").loc[method, list(wanted)].to_dict() == pytest.approx(wanted)


def test_auc_and_accuracy_against_scikit_learn(explainer, results):
    tied = np.tile(np.round(SCORES[:M] * 3), 2)
    found = explainer.evaluate(results, truth=TRUTH, scores=tied)
    table, edges = found.table.set_index("method"), [exp.edges for exp in results]
    for method, score in [
        ("surrograph", lambda e: e.score.abs()),
        ("scores", lambda e: tied[e.edge_id]),
    ]:
        aucs = [roc_auc_score(TRUTH[e.edge_id], score(e)) for e in [*edges, pd.concat(edges)]]
        assert table.auc[method] == pytest.approx(np.mean(aucs[:-1]))
        assert table.auc_pooled[method] == pytest.approx(aucs[-1])
    hits = [TRUTH[e.edge_id][: TRUTH[e.edge_id].sum()].mean() for e in edges]
    assert found.per_target.query("method == 'surrograph'").accuracy.tolist() == hits
    assert table.auc["random"] == pytest.approx(0.5, abs=0.06)


def test_ties_are_not_broken_by_our_own_ranking():
    explainer, exp = play(lambda on: on[:, :5].sum(axis=1), 100)
    truth = np.tile(np.arange(100) < 5, 2)
    table = explainer.evaluate(exp, truth=truth, scores=np.zeros(200)).table.set_index("method")
    assert (table.accuracy["surrograph"], table.auc["scores"]) == (1, 0.5)
    assert table.accuracy["scores"] < 0.5


def test_sparsity_curves(explainer, results):
    found = explainer.evaluate(results, sparsity=[0, 0.7, 1])
    ours = found.table.query("method == 'surrograph'")
    assert ours.sparsity.tolist() == [0, 0.7, 1]
    assert (ours.fidelity.iloc[0], ours.fid_plus_prob.iloc[2]) == (0, 0)
    assert ours.fidelity.iloc[2] == pytest.approx(ours.fid_plus_prob.iloc[0])
    sizes = found.per_target.query("method == 'random' and sparsity == 0.7").n_edges
    assert sizes.tolist() == [(3 * len(exp.edges) + 5) // 10 for exp in results]
    by_k = explainer.evaluate(results, np.array([2, 999])).table
    assert by_k.k.tolist() == [2, 999, 2, 999]
    assert by_k.fidelity[1] == by_k.sparsity[1] == 0
    assert len(explainer.evaluate(results[0]).table) == 10


def test_the_baseline_is_seeded_and_does_not_depend_on_company(explainer, results):
    def baseline(given, **options):
        return explainer.evaluate(given, 3, **options).per_target.fidelity.iloc[-1]

    assert baseline(results) == baseline(results[-1], scores=SCORES) != baseline(results, rng=1)


def test_a_goal_adds_the_search(explainer, results):
    chosen = [explainer.select(exp, 3) for exp in results]
    table = explainer.evaluate(results, 3, goal="sufficient", subgraph=chosen).table
    errors = table.set_index("method").fidelity
    assert errors["select"] == errors["subgraph"] < errors["surrograph"]
    assert errors["select"] == pytest.approx(np.mean([sub.fidelity for sub in chosen]))


def test_regression():
    explainer, exp = play(lambda on: on @ [8.0, -4, 2, 1], 4)
    row = explainer.evaluate(exp, 2, labels=5.0).table.iloc[0]
    assert (row.fidelity, row.fid_minus, row.fid_plus) == (3, 3, 4)
    assert (row.phenomenon_fid_minus, row.phenomenon_fid_plus) == (1, 0)
    assert "characterization" not in row


def test_one_logit_has_two_classes():
    explainer, exp = play(lambda on: on @ [3.0, 0.1] - 1, 2, returns="logits")
    row = explainer.evaluate(exp, 1, labels=[0]).table.iloc[0]
    assert (row.fid_plus, row.fid_minus, row.characterization) == (1, 0, 1)
    assert (row.phenomenon_fid_plus, row.phenomenon_fid_minus) == (1, 0)


def test_stability_is_the_overlap_across_seeds():
    explainer, exp = play(network(40, 0), 40, n_samples=200)
    tops = [set(explainer.explain(node=0, rng=seed).edges.edge_id[:10]) for seed in range(3)]
    overlaps = [len(tops[i] & tops[i - 1]) / len(tops[i] | tops[i - 1]) for i in range(3)]
    ours, random = explainer.evaluate(exp, 10, seeds=3).table.stability
    assert random < ours < 1
    assert ours == pytest.approx(np.mean(overlaps))


def test_input_as_people_hold_it(explainer, results):
    def table(**given):
        usual = {"labels": Y, "truth": TRUTH, "scores": SCORES}
        return explainer.evaluate(results, 3, **usual | given).table

    for given in [
        {"labels": Y[NODES].tolist()},
        {"labels": Y[:, None].astype(np.float32)},
        {"labels": dict(enumerate(Y))},
        {"truth": TRUTH.astype(int).tolist()},
        {"truth": [TRUTH] * len(NODES)},
        {"truth": TRUTH & (np.arange(2 * M) < M)},
        {"scores": np.tile(SCORES, (len(NODES), 1))},
        {"scores": lambda exp: SCORES},
    ]:
        pd.testing.assert_frame_equal(table(**given), table())


def test_labels_that_could_be_read_two_ways_are_refused(explainer):
    with pytest.raises(ValueError, match="by node or by result"):
        explainer.evaluate(explainer.explain_many(range(N)[::-1], rng=0), 2, labels=Y)


def test_the_result_cannot_be_changed_and_reads_well(explainer, results):
    found = explainer.evaluate(results, 2, scores={"<b>": SCORES})
    table = found.table
    table["fidelity"] = -1
    assert (found.table.fidelity >= 0).all()
    assert "Evaluation of 6 results" in repr(found)
    assert "<b>" not in found._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 2, "sparsity": 0.5}, "not both"),
        ({"k": []}, "empty"),
        ({"k": 0.5}, "k must be"),
        ({"sparsity": 70}, "from 0 to 1"),
        ({"scores": SCORES[:M]}, "one value per column"),
        ({"scores": [SCORES] * 2}, "2 entries for 6 results"),
        ({"scores": SCORES * np.nan}, "NaN"),
        ({"scores": {"random": SCORES}}, "is taken"),
        ({"truth": SCORES}, "True or False"),
        ({"labels": Y[:4]}, "4 entries"),
        ({"labels": Y + 3}, "classes are 0 to 2"),
        ({"labels": {7: 0}}, "no entry"),
        ({"goal": "best"}, "Unknown goal"),
        ({"seeds": 1}, "seeds must be"),
    ],
)
def test_bad_arguments(explainer, results, arguments, message):
    with pytest.raises(ValueError, match=message):
        explainer.evaluate(results, **arguments)


def test_bad_results(explainer, results):
    with pytest.raises(ValueError, match="no results"):
        explainer.evaluate([], 2)
    with pytest.warns(sg.SurrographWarning, match="1 of 2 targets failed"):
        mixed = explainer.explain_many([0, 99], rng=0)
    with pytest.raises(TypeError, match="Result 1 is a Failure"):
        explainer.evaluate(mixed, 2)
    with pytest.raises(ValueError, match="another result"):
        explainer.evaluate(results, subgraph=results[0].subgraph(2))
