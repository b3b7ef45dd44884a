from surrograph.extend import result_of
from tests.zoo import dgl_kinds, dgl_tutorials
from tests.zoo.checks import check_interrupted, check_kind, each
from tests.zoo.kinds import FUSED

KINDS = dgl_kinds.KINDS + dgl_tutorials.KINDS


@each(KINDS)
def test_samples_equal_plain_runs(kind):
    exp = check_kind(kind)
    assert exp.path == kind.path, exp.notes


@each([kind for kind in KINDS if kind.path == FUSED])
def test_what_is_fused_also_runs_cropped_or_stacked(kind):
    path = check_kind(kind, shortcuts=("crop", "stack")).path
    # `add_self_loop` forgets which graph of a batch each node is in.
    assert path.endswith("stacked") or kind.name == "Adds self-loops, then pools", path


@each(KINDS)
def test_an_interruption_leaves_everything_as_found(kind):
    check_interrupted(kind)


def test_depth_is_followed_through_message_functions():
    """With no features to perturb and no recording, only the count of steps gives `hops`."""
    (kind,) = (kind for kind in KINDS if kind.name == "R-GCN links, DistMult")
    assert result_of(check_kind(kind, shortcuts=False)).game.hops == 2
