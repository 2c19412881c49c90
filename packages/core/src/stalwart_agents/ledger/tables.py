"""The ledger's tables, and the migrations that make them."""

import sqlalchemy as sa

from stalwart_agents.store import Migration

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
metadata = sa.MetaData()

#: Each session's events in order. An admitted call's row outlives its session, for the limits that do.
journal = sa.Table(
    "stalwart_journal",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("session", sa.Text),
    sa.Column("seq", sa.BigInteger),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("tool", sa.Text),
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.UniqueConstraint("session", "seq"),
)

#: Finds the calls of one user, or those with one value for an argument.
keys = sa.Table(
    "stalwart_keys",
    metadata,
    sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Double, primary_key=True),
    sa.Column("call", sa.Text, primary_key=True),
    sqlite_with_rowid=False,
)

#: For each tool and user, the time of the latest call that pruning removed.
pruned = sa.Table(
    "stalwart_pruned",
    metadata,
    sa.Column("user", sa.Text, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
)

questions = sa.Table(
    "stalwart_questions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("session", sa.Text, nullable=False, index=True),
    sa.Column("asked_at", sa.Double, nullable=False),
    # Its deadline while it waits for an answer, and null after.
    sa.Column("open_until", sa.Double, index=True),
    sa.Column("body", sa.Text, nullable=False),
)

audit = sa.Table(
    "stalwart_audit",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
    sa.Column("event", sa.Text, nullable=False),
    sa.Column("session", sa.Text),
    sa.Column("user", sa.Text),
    sa.Column("call", sa.Text, index=True),
    sa.Column("body", sa.Text, nullable=False),
)


def _create(connection: sa.Connection) -> None:
    metadata.create_all(connection)
    refusal = "'the audit trail is append-only'"
    if connection.dialect.name == "sqlite":
        statements = [
            f"CREATE TRIGGER stalwart_audit_no_{verb} BEFORE {verb} ON stalwart_audit"
            f" BEGIN SELECT RAISE(ABORT, {refusal}); END"
            for verb in ("update", "delete")
        ]
    else:
        statements = [
            f"CREATE OR REPLACE FUNCTION stalwart_refuse() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$BEGIN RAISE {refusal}; END$$",
            "CREATE TRIGGER stalwart_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON stalwart_audit"
            " EXECUTE FUNCTION stalwart_refuse()",
        ]
    for statement in statements:
        connection.exec_driver_sql(statement)


def _richer_events(connection: sa.Connection) -> None:
    """No table changes. But `Saw` and `Settled` gain fields that restrict, which a reader of format 1 would ignore."""


MIGRATIONS: list[Migration] = [_create, _richer_events]
