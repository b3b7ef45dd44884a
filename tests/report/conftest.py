from tests.report.readers import browser, reader, screen  # noqa: F401
