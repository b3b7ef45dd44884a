import numpy as np
import pytest

import surrograph as sg

pytestmark = pytest.mark.filterwarnings("ignore::surrograph.SurrographWarning")

STAR = sg.Graph([[1, 2, 3, 4], [0, 0, 0, 0]])


def test_influence_finds_an_edge_whose_effects_cancel(tmp_path):
    def predict(kept):
        # At rate 0.2, edge 0 adds 1 in four samples of five and takes 4 away in the fifth.
        return kept[0] * (1.0 if kept[1] else -4.0) + 0.01 * kept[2]

    exp = sg.explain(predict, STAR, node=0)
    assert exp.edges.edge_id.tolist()[:2] == [1, 2]
    exp.save(tmp_path / "result")
    for result in (exp, sg.load(tmp_path / "result")):
        table = result.refit(rank_by="influence").edges.set_index("edge_id")
        assert table.index.tolist()[2:] == [2, 3]
        np.testing.assert_allclose([table.coef[0], table.importance[3]], 0, atol=1e-9)


def test_rounding_is_no_influence():
    exp = sg.explain(lambda kept: 0.3 + 6e-17 * kept[0], STAR, node=0, rank_by="influence")
    assert not exp.edges.importance.any()
