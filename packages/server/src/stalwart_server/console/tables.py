"""The console's tables: who is signed in, and an index of the audit trail."""

import sqlalchemy as sa

from stalwart_agents.store import Migration

metadata = sa.MetaData()

sign_ins = sa.Table(
    "stalwart_console_sign_ins",
    metadata,
    # The cookie's digest under the operator token. So a row gives no cookie away, and a new token voids them all.
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("until", sa.Double, nullable=False),
    # What came of the last form, until the next page shows it.
    sa.Column("notice", sa.Text),
)

#: How many decisions of one sort an hour has in one block of the trail's ids, and the first and the last of those.
tallies = sa.Table(
    "stalwart_console_tallies",
    metadata,
    sa.Column("hour", sa.BigInteger, primary_key=True),
    sa.Column("block", sa.BigInteger, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("rule", sa.Text, primary_key=True),
    sa.Column("decision", sa.Text, primary_key=True),
    sa.Column("times", sa.Integer, nullable=False),
    sa.Column("first", sa.BigInteger, nullable=False),
    sa.Column("last", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

#: The trail's events about each confirmation, and each decision's own event under its id.
mentions = sa.Table(
    "stalwart_console_mentions",
    metadata,
    sa.Column("question", sa.Text, primary_key=True),
    sa.Column("event", sa.BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

#: One row: the id of the trail's last event that those two have taken in.
counted = sa.Table("stalwart_console_counted", metadata, sa.Column("event", sa.BigInteger, nullable=False))


def _create(connection: sa.Connection) -> None:
    metadata.create_all(connection)
    connection.execute(sa.insert(counted), {"event": 0})


MIGRATIONS: list[Migration] = [_create]
