import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from surrograph._inference.clusters import cluster_means


def means(columns, correction="bonferroni", min_clusters=2):
    values = pd.DataFrame(columns).rename_axis(index="cluster", columns="row").unstack()
    return cluster_means(
        values.rename("value").reset_index().assign(model=0),
        min_clusters=min_clusters,
        confidence=0.95,
        correction=correction,
    )


@pytest.mark.parametrize(("n", "draw"), [(3, "normal"), (10, "normal"), (20, "exponential")])
def test_intervals_cover_with_few_or_skewed_clusters(n, draw):
    values = getattr(np.random.default_rng(0), draw)(size=(n, 4000))
    table, truth = means(values, "none"), {"normal": 0, "exponential": 1}[draw]
    held = ((table.ci_low <= truth) & (truth <= table.ci_high)).sum()
    assert stats.binomtest(held, 4000, 0.95, alternative="less").pvalue > 0.01
    assert held < 3990


def test_many_normal_clusters_give_students_interval():
    values = np.random.default_rng(0).normal(0.05, 1, size=(2000, 1))
    row, plain = means(values, "none").iloc[0], stats.ttest_1samp(values[:, 0], 0)
    assert [row.ci_low, row.ci_high] == pytest.approx(plain.confidence_interval(), abs=5e-4)
    assert row.pvalue == pytest.approx(plain.pvalue, rel=0.1)


@pytest.mark.parametrize("correction", ["bonferroni", "fdr_bh", "none"])
def test_intervals_and_q_values_agree(correction):
    rng = np.random.default_rng(1)
    values = rng.exponential(size=(25, 300)) * rng.choice([-1, 1], 300) + rng.normal(size=300)
    table = means(values, correction)
    assert 30 < (table.qvalue < 0.05).sum() < 290
    assert ((table.qvalue < 0.05) == (table.ci_low * table.ci_high > 0)).all()
    wanted = (
        table.pvalue if correction == "none" else multipletests(table.pvalue, method=correction)[1]
    )
    np.testing.assert_allclose(table.qvalue, wanted)
    assert (table.pvalue >= stats.ttest_1samp(values, 0).pvalue - 1e-12).all()


def test_constant_rows_are_certain():
    table = means({"zero": [0.0] * 12, "tenth": [0.1] * 12})
    assert table.pvalue.to_dict() == {"zero": 1, "tenth": 0}
    assert (table.ci_low == table.ci_high).all()


def test_rare_rows_are_not_tested_and_do_not_join_the_family():
    values = pd.DataFrame({"row": [0] * 12 + [1] * 3, "cluster": range(15), "value": range(15)})
    table = cluster_means(
        values.assign(model=0), min_clusters=10, confidence=0.95, correction="bonferroni"
    )
    assert table.qvalue[0] == table.pvalue[0]
    assert table.coef[1] == 13
    assert table.loc[1, ["std_err", "ci_low", "pvalue", "qvalue"]].isna().all()
