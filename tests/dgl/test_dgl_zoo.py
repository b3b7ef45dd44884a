from tests.zoo.checks import check_interrupted, check_kind, each
from tests.zoo.dgl_kinds import KINDS
from tests.zoo.kinds import FUSED, PLAIN


@each(KINDS)
def test_samples_equal_plain_runs(kind):
    exp = check_kind(kind)
    assert exp.path == kind.path, exp.notes


@each([kind for kind in KINDS if kind.path == FUSED])
def test_what_is_fused_also_runs_cropped_or_stacked(kind):
    assert check_kind(kind, shortcuts=("crop", "stack")).path != PLAIN


@each(KINDS)
def test_an_interruption_leaves_everything_as_found(kind):
    check_interrupted(kind)
