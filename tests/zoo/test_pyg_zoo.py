from tests.zoo import production_kinds, pyg_kinds, pyg_tutorials
from tests.zoo.checks import check_interrupted, check_kind, each
from tests.zoo.kinds import FUSED, PLAIN, STACKED, STACKED_CROP

KINDS = pyg_kinds.KINDS + production_kinds.KINDS + pyg_tutorials.KINDS
UNFUSED = {
    "Pooling with no batch vector": PLAIN,
    "GCN after GCNNorm": PLAIN,  # NormalizeFeatures takes a minimum over all nodes
    "GCN after LocalDegreeProfile": STACKED,
    "GraphNorm, given batch": STACKED,
    **dict.fromkeys(
        ["BatchNorm, untracked", "GraphNorm", "PairNorm", "LayerNorm per graph"], PLAIN
    ),
    **dict.fromkeys(["ChebConv, not normalised", "Mean-pooled context", "HAN"], PLAIN),
}


@each(KINDS)
def test_samples_equal_plain_runs(kind):
    exp = check_kind(kind)
    assert exp.path == kind.path, exp.notes
    if exp.path == PLAIN:
        assert any(note.startswith("Not stacked: ") for note in exp.notes)


@each([kind for kind in KINDS if kind.path == FUSED])
def test_what_is_fused_also_runs_cropped_and_stacked(kind):
    exp = check_kind(kind, shortcuts=("crop", "stack"))
    assert exp.path == UNFUSED.get(kind.name, STACKED if kind.task == "graph" else STACKED_CROP)


@each(KINDS)
def test_an_interruption_leaves_everything_as_found(kind):
    check_interrupted(kind)
