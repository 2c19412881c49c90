import sqlite3
import sys

import pytest

from stalwart_agents.errors import RuleSheetError
from stalwart_agents.rules.conditions import Undecidable

READS = """
SELECT 1;
select * from orders where note = 'it''s; DROP TABLE x -- /*' and id in (1, 2) order by id limit 5
SELECT "update", count(*), coalesce(sum(total), 0)::numeric(10, 2) FROM public.orders GROUP BY 1 HAVING max(id) > $1
WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 5) SELECT n FROM t
(SELECT a FROM x) UNION (SELECT a FROM y)
SELECT rank() OVER (PARTITION BY a ORDER BY b), data->>'k' FROM x JOIN y USING (id) WHERE tags @> ARRAY['a']
SELECT date_trunc('day', at), extract(year FROM at) FROM x WHERE at > now() - interval '1 day' AND EXISTS (SELECT 1)
EXPLAIN ANALYZE SELECT * FROM orders
"""
OTHERS = r"""
DELETE FROM orders
SELECT 1; DROP TABLE orders
SELECT 1; SELECT 2
SELECT 1 DELETE FROM orders
SELECT 1 SHUTDOWN
WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone
WITH t AS (SELECT 1) REPLACE INTO orders SELECT * FROM t
SELECT * INTO copy FROM orders
SELECT * FROM orders INTO OUTFILE '/tmp/x'
SELECT * FROM orders FOR UPDATE
SELECT * FROM orders FOR SHARE
SELECT * FROM orders WITH (TABLOCKX)
EXPLAIN ANALYZE DELETE FROM orders
EXPLAIN (ANALYZE) UPDATE orders SET total = 0
PRAGMA writable_schema = 1
VACUUM
SELECT pg_sleep(10)
SELECT "pg_sleep" (10)
SELECT set_config('role', 'admin', false)
SELECT nextval('ids')
SELECT ids.nextval FROM dual
SELECT NEXT VALUE FOR ids
SELECT * FROM dblink('db', 'DROP TABLE x') AS t(a int)
SELECT lo_import('/etc/passwd')
SELECT * FROM orders WHERE id = (SELECT refund_all())
SELECT mine.lower('a')
SELECT soundex('a')
SELECT a[pg_sleep(1)] FROM x
SELECT 1 /*! , sleep(10) */
SELECT 1 -- note
SELECT 1 # note
SELECT '\'; DROP TABLE orders; --'
SELECT $$'$$; DROP TABLE orders; --'
SELECT `'`; DROP TABLE orders; --'
SELECT ['], 1; DROP TABLE orders; SELECT [']
SELECT q'[']', f() FROM dual WHERE 'a' = '
SELECT @a := 1
SELECT FROM WHERE
SELECT 1;;SELECT 2
(SELECT 1); COPY x FROM 'f'
FROM x
SELECT 1a
SELECT 'a\b'
SELECT "a\b"
(VALUES (1)) AS t
WITH t AS (SELECT 1) VALUES (1)
SELECT ranK()
SELECT * FROM x AS f(g(1))
;
"""
ONLY = {"sql_select_only": True}


@pytest.mark.parametrize("sql", READS.strip().splitlines())
def test_a_plain_query_passes(answer, sql):
    assert answer(ONLY, {"sql": sql}) is True


@pytest.mark.parametrize("sql", [*OTHERS.strip().splitlines(), "SELECT 'a\0'", 'SELECT "a\0"'])
def test_nothing_else_passes_and_no_sql_is_logged(answer, caplog, sql):
    assert answer(ONLY, {"sql": sql}) is not True
    assert not caplog.records


@pytest.mark.parametrize("sql", ["SELECT q'xax'", "SELECT nQ'xax'"])
def test_oracles_quoting_is_not_taken_for_plain_text(run, sql):
    with pytest.raises(Undecidable, match="read differently"):
        run(ONLY, {"sql": sql})


def test_a_long_query_passes(answer):
    assert answer(ONLY, {"sql": "SELECT " + "(a), " * 20 + "a, " * 1500 + "(" * 16 + "1" + ")" * 16}) is True


def test_what_passes_runs_on_a_read_only_database(answer):
    starts = ["", "WITH t AS (SELECT 1) ", "EXPLAIN ", "SELECT 1; "]
    bodies = ["SELECT a FROM x", "DELETE FROM x", "INSERT INTO x SELECT 1", "REPLACE INTO x SELECT 1", "ANALYZE"]
    passed = [start + body for start in starts for body in bodies if answer(ONLY, {"sql": start + body})]
    database = sqlite3.connect(":memory:")
    database.executescript("CREATE TABLE x (a); PRAGMA query_only = 1")
    for sql in passed:
        database.execute(sql)
    database.close()
    assert len(passed) == 3


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM a" + " JOIN b" * 200,
        "SELECT " + "date(" * 16 + "1" + ")" * 16,
        "SELECT " + "(" * 500,
        "SELECT " + "union(" * 16 + "1" + ")" * 16,
        "x" * 30_000,
        "SELECT " + "(" * 17 + "1" + ")" * 17,
    ],
    ids=["joins", "calls", "brackets", "types", "length", "seventeen"],
)
def test_sql_that_would_stall_the_parser_is_undecidable(answer, sql):
    assert answer(ONLY, {"sql": sql}) is None


def test_without_the_parser_the_sheet_says_what_to_install(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(RuleSheetError, match=r'pip install "\.\[sql\]"'):
        read(ONLY)
