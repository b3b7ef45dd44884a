import pickle

import numpy as np
import pytest

import surrograph as sg
from tests.selection.games import ids, network, play


def gated(on):
    """Edge 0 is worth 5 with edge 9, and 3 without."""
    return on[:, 0] * (3 + 2.0 * on[:, 9]) - 4 * on[:, 1]


def test_the_subgraph_is_sampled_alone_with_joint_directions(tmp_path):
    explainer, exp = play(gated, 30)
    again = explainer.reestimate(exp, exp.subgraph(2))
    assert again.exact
    assert again.samples.design.n_players == 2
    assert again.edges.set_index("edge_id").coef.to_dict() == pytest.approx({0: 3, 1: -4})
    assert "other 28 deleted" in str(again.summary()).replace("\n", " ")
    again.save(tmp_path / "again")
    for result in (again, sg.load(tmp_path / "again")):
        for i, output in enumerate(result.samples.outputs):
            assert result.samples.adj_mask(i).sum() <= 4
            assert explainer.model.predict(result.samples.adj_mask(i)) == output
    with pytest.raises(ValueError, match="original result"):
        explainer.select(again, 1)


def test_the_rest_can_stay():
    explainer, exp = play(gated, 30)
    again = explainer.reestimate(exp, exp.subgraph(2), rest="kept")
    assert again.edges.set_index("edge_id").coef.to_dict() == pytest.approx({0: 5, 1: -4})


def test_samples_are_fresh_and_the_settings_carry_over():
    explainer, exp = play(network(30, 0, 3), 30, returns="logits", n_samples=300)
    exp = exp.refit(output=1, scale="margin", confidence=0.9)
    for result in (exp, pickle.loads(pickle.dumps(exp))):
        again = sg.Explainer(explainer.model, explainer.graph).reestimate(result, exp.subgraph(20))
        assert again.seed != exp.seed
        assert ids(again.edges) == ids(exp.subgraph(20).edges)
        assert (again.output, again.scale, len(again.samples)) == (1, "margin", 300)
        half = (again.edges.ci_high - again.edges.coef) / again.edges.std_err
        np.testing.assert_allclose(half, 1.645, atol=0.02)


def test_an_empty_subgraph_has_no_effects():
    explainer, exp = play(gated, 12)
    assert explainer.reestimate(exp, exp.subgraph(0)).edges.empty


def test_code_that_a_saved_result_lacks_must_come_from_the_explainer(tmp_path):
    explainer, exp = play(gated, 12, sampler=sg.Poisson(0.4))
    exp.save(tmp_path / "result")
    loaded = sg.load(tmp_path / "result")
    assert explainer.reestimate(loaded, loaded.subgraph(12)).samples.design.rate == 0.4
    with pytest.raises(ValueError, match="Give sampler= to the Explainer"):
        sg.Explainer(explainer.model, explainer.graph).reestimate(loaded, loaded.subgraph(2))


def test_bad_arguments():
    explainer, exp = play(gated, 12)
    with pytest.raises(ValueError, match="another result"):
        explainer.reestimate(exp, explainer.explain(node=1, rng=0).subgraph(2))
    with pytest.raises(TypeError, match="Expected a Subgraph"):
        explainer.reestimate(exp, 2)
    with pytest.raises(TypeError, match="hops="):
        explainer.reestimate(exp, exp.subgraph(2), hops=1)
    with pytest.raises(ValueError, match="Unknown rest="):
        explainer.reestimate(exp, exp.subgraph(2), rest="held")
