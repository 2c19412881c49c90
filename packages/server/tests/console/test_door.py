import re
import time

import pytest

from stalwart_server.console import agents, approvals, decisions, door, projects, runs
from stalwart_server.console.tables import sign_ins

ROUTES = [
    (method, re.sub(r"\{.*?\}", "1", route.path)[1:])
    for pages in (agents, approvals, decisions, projects, runs)
    for route in pages.router.routes
    for method in route.methods
] + [("POST", "sign-out")]


def is_signed_in(operator):
    return operator.get("", follow_redirects=False).status_code == 200


def test_with_no_operator_token_every_page_says_how_to_set_one(replica, storage):
    operator = replica(storage, operator_token=None, signed_in=False)

    answers = [operator.request(*route) for route in ROUTES] + [operator.get("sign-in"), operator.sign_in(token="")]

    assert {(each.status_code, "QLS_OPERATOR_TOKEN" in each.text) for each in answers} == {(403, True)}


def test_no_route_is_open_to_someone_who_has_not_signed_in(replica, storage):
    operator = replica(storage, signed_in=False)

    for method, path in ROUTES:
        answer = operator.request(method, path, headers={"Authorization": "Bearer the-caller"})
        assert "<h1>Sign in</h1>" in answer.text, path
        assert answer.status_code == (200 if method == "GET" else 403)


def test_no_form_is_taken_without_the_token_of_its_own_sign_in(replica, storage):
    operator, other = replica(storage), replica(storage)
    theirs = re.search(r'name="csrf" value="(\w+)"', other.get("").text)[1]

    for path in (path for method, path in ROUTES if method == "POST"):
        for fields in ({}, {"csrf": theirs}, {"csrf": "é"}):
            answer = operator.post(path, data=fields)
            assert (answer.status_code, "nothing was done" in answer.text) == (403, True), path
    assert is_signed_in(operator)


@pytest.mark.parametrize(
    ("name", "token", "status"),
    [
        ("a", "the-caller", 403),
        ("a", "", 403),
        ("a", "é", 403),
        (" ", "the-operator", 400),
        ("a\n b", "the-operator", 400),
    ],
)
def test_signing_in_takes_the_operator_token_and_a_name(replica, storage, name, token, status):
    operator = replica(storage, signed_in=False)

    assert operator.sign_in(name, token).status_code == status
    assert not is_signed_in(operator)


def test_a_sign_in_holds_on_every_replica_until_it_is_ended_on_any(replica, database):
    first, second = replica(database), replica(database, signed_in=False)
    rotated = replica(database, signed_in=False, operator_token="a-new-one")
    second.cookies = rotated.cookies = first.cookies
    assert is_signed_in(second)
    assert not is_signed_in(rotated)

    second.submit("sign-out")

    assert first.cookies
    assert not is_signed_in(first)


def test_a_sign_in_expires(replica, storage, monkeypatch):
    operator, later = replica(storage), time.time() + door.SIGNED_IN_FOR + 1
    monkeypatch.setattr(time, "time", lambda: later)

    assert not is_signed_in(operator)


def test_the_cookie_is_kept_from_scripts_and_behind_tls_from_plain_http(replica, storage):
    operator = replica(storage, signed_in=False)

    plain, secure = (
        set(operator.sign_in(headers={"Origin": origin}, follow_redirects=False).headers["set-cookie"].split("; ")[1:])
        for origin in ("http://localhost", "https://localhost")
    )

    assert plain == {"HttpOnly", "Path=/console", "SameSite=lax"}
    assert secure == plain | {"Secure"}


@pytest.mark.parametrize("then", ["runs?before=1", "//elsewhere.example", "https://elsewhere.example", "a\r\nX: y"])
def test_signing_in_leads_on_only_within_the_console(replica, storage, then):
    answer = replica(storage, signed_in=False).sign_in(params={"then": then}, follow_redirects=False)

    assert answer.headers["location"] == "/console/" + then.replace("\r\nX: ", "%0D%0AX:%20")


@pytest.mark.parametrize("then", ["..//elsewhere.example", "../v1/health"])
def test_dots_lead_to_no_other_host(replica, storage, then):
    answer = replica(storage, signed_in=False).sign_in(params={"then": then}, follow_redirects=False)

    assert answer.next_request.url.host == "localhost"


def test_a_bad_address_gets_a_page_that_names_the_cause(replica, database):
    operator = replica(database)
    causes = {
        "?page=0": "page",
        "decisions?period=ever": "period",
        f"decisions/{2**70}": "number",
        "decisions/7": "no such decision",
        "decisions/find?id=%25": "decision_id",
        "decisions/find?id=0123456789": "No decision",
        "approvals/nothing": "no such confirmation",
        "approvals/%00": "NUL",
        "session?id=%00": "NUL",
        "agent?name=nobody": "has no catalogue",
        "project?name=none": "no project",
        "scan?project=none&number=0": "no scan",
        "nowhere": "no such page",
    }
    for path, cause in causes.items():
        answer = operator.get(path)
        assert answer.status_code in (400, 404), path
        assert cause in operator.words(answer), path
        assert "default-src 'none'" in answer.headers["content-security-policy"]
        assert answer.headers["cache-control"] == "no-store"


def test_a_database_that_fails_is_named_only_in_the_log(replica, storage, caplog):
    operator = replica(storage)
    with operator.service.store.transaction("test") as transaction:
        sign_ins.drop(transaction.connection)

    answer = operator.get("")

    assert answer.status_code == 503
    assert ("sqlite:" in answer.text, "sqlite:" in caplog.text) == (False, True)


def test_each_empty_page_says_what_to_do_next(replica, storage):
    operator = replica(storage)
    cures = {"": "approver", "decisions": "router_url", "runs": "agent.yaml", "projects": "record_scan"}

    for path, cure in (cures | {"agents": "register_catalogue"}).items():
        assert cure in operator.read(path)
    assert "Nothing is waiting" in operator.read("http://localhost/console")
