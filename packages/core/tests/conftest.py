import os

os.environ["LANGSMITH_TRACING"] = "false"


def pytest_configure(config):
    config.addinivalue_line("markers", "every_ledger: run on the ledger in memory, on SQLite and on PostgreSQL")
