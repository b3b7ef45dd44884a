from tests.zoo.checks import check_interrupted, check_kind, each
from tests.zoo.dgl_kinds import KINDS


@each(KINDS)
def test_samples_equal_plain_runs(kind):
    exp = check_kind(kind)
    assert exp.path == kind.path, exp.notes


@each(KINDS)
def test_an_interruption_leaves_everything_as_found(kind):
    check_interrupted(kind)
