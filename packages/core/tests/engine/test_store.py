import pytest
import sqlalchemy as sa

from stalwart_agents import StorageError
from stalwart_agents.store import Store
from stalwart_agents.store.database import Prepared

metadata = sa.MetaData()
notes = sa.Table("notes", metadata, sa.Column("id", sa.Integer, primary_key=True), sa.Column("body", sa.Text))
marks = sa.Table("marks", metadata, sa.Column("name", sa.Text, primary_key=True), sa.Column("at", sa.Double))


@pytest.fixture
def store(database):
    store = Store(database)
    with store.transaction("test") as transaction:
        metadata.create_all(transaction.connection)
    yield store
    store.close()


def held(transaction):
    return [[tuple(row) for row in transaction.execute(table.select().order_by(*table.c))] for table in (notes, marks)]


@pytest.mark.parametrize("many", [0, 1, 3, 40])
def test_rows_for_several_tables_are_committed_whole_and_in_order(store, many):
    bodies = [None if n == 1 else f"100%s of :{n} '" for n in range(many)]
    with store.transaction("test") as transaction:
        transaction.insert(marks, {"name": "a", "at": None})
        transaction.insert(notes, *({"body": body} for body in bodies))
        transaction.insert(marks, {"at": 1.5, "name": "b"})

    with store.transaction(None) as transaction:
        assert held(transaction) == [list(enumerate(bodies, 1)), [("a", None), ("b", 1.5)]]


def test_a_statement_sees_the_rows_before_it_and_only_a_commit_keeps_them(store):
    transaction = store.begin("test")
    transaction.insert(notes, {"body": "seen"})
    assert held(transaction) == [[(1, "seen")], []]
    transaction.insert(notes, {"body": "never sent"})
    transaction.close()

    with store.transaction(None) as transaction:
        assert held(transaction) == [[], []]


def test_a_row_that_cannot_be_added_fails_the_commit_and_takes_the_others_with_it(store):
    transaction = store.begin("test")
    transaction.insert(notes, {"body": "lost"})
    transaction.insert(marks, {"name": "twice"}, {"name": "twice"})
    with pytest.raises(StorageError, match=r"(?i)unique"):
        transaction.commit()
    transaction.close()

    with store.transaction(None) as transaction:
        assert held(transaction) == [[], []]


@pytest.mark.parametrize("one", [sa.select(sa.text("1")), Prepared(sa.select(sa.text("1")))], ids=["plain", "prepared"])
def test_only_the_first_read_of_a_transaction_outlasts_a_restart(postgres, one):
    store = Store(postgres.new_database())
    with store.transaction(None), store.transaction(None), store.transaction(None) as under_way:
        under_way.execute(one)
    under_way = store.begin(None)
    under_way.execute(one)

    postgres.stop()
    postgres.start()

    with store.transaction(None) as first, store.transaction(None) as second:
        assert first.execute(one) == second.execute(one) == [(1,)]
    with pytest.raises(StorageError):
        under_way.execute(one)
    under_way.close()

    postgres.stop()
    try:
        with pytest.raises(StorageError), store.transaction(None) as down:
            down.execute(one)
    finally:
        postgres.start()
    store.close()
