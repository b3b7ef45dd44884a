from tests.zoo.table import PAGE, gnn_explainer_failures, page


def test_the_docs_table_is_current():
    assert PAGE.read_text() == page(gnn_explainer_failures()), "Run python -m tests.zoo.table"
