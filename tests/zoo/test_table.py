from tests.zoo.table import PAGE, page


def test_the_docs_table_is_current():
    assert PAGE.read_text() == page(), "Run python -m tests.zoo.table"
