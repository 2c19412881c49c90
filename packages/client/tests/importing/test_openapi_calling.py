import email
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stalwart_agents.errors import CatalogueError, NothingHappened
from stalwart_client.importing import NotSent, OperationError, read_openapi

LIST, OBJECT = ["blue", "black"], {"R": 100, "G": 200}
FORM = "application/x-www-form-urlencoded"
SCHEMES = {
    "header": {"type": "apiKey", "in": "header", "name": "X-Key"},
    "query": {"type": "apiKey", "in": "query", "name": "key"},
    "cookie": {"type": "apiKey", "in": "cookie", "name": "key"},
    "basic": {"type": "http", "scheme": "basic"},
    "bearer": {"type": "http", "scheme": "bearer"},
    "oauth": {"type": "oauth2"},
}
SECURED = {"components": {"securitySchemes": SCHEMES}, "security": [{name: []} for name in SCHEMES]}


def parameter(name, where, **rest):
    return {"name": name, "in": where, **rest}


# From "Style Examples" in the OpenAPI Specification 3.1.1.
@pytest.mark.parametrize(
    ("where", "style", "explode", "written"),
    [
        ("path", "simple", False, ["blue", "blue,black", "R,100,G,200"]),
        ("path", "simple", True, ["blue", "blue,black", "R=100,G=200"]),
        ("path", "label", False, [".blue", ".blue,black", ".R,100,G,200"]),
        ("path", "label", True, [".blue", ".blue.black", ".R=100.G=200"]),
        ("path", "matrix", False, [";c=blue", ";c=blue,black", ";c=R,100,G,200"]),
        ("path", "matrix", True, [";c=blue", ";c=blue;c=black", ";R=100;G=200"]),
        ("query", "form", False, ["?c=blue", "?c=blue,black", "?c=R,100,G,200"]),
        ("query", "form", True, ["?c=blue", "?c=blue&c=black", "?R=100&G=200"]),
        ("query", "spaceDelimited", False, ["?c=blue", "?c=blue%20black", "?c=R%20100%20G%20200"]),
        ("query", "pipeDelimited", False, ["?c=blue", "?c=blue%7Cblack", "?c=R%7C100%7CG%7C200"]),
        ("query", "deepObject", True, ["?c=blue", "?c%5B0%5D=blue&c%5B1%5D=black", "?c%5BR%5D=100&c%5BG%5D=200"]),
    ],
)
def test_each_style_is_written_as_the_specification_shows(api, where, style, explode, written):
    api.one("/x/{c}" if where == "path" else "/x/", parameters=[parameter("c", where, style=style, explode=explode)])

    assert [api.send(c=value).url.raw_path.decode()[6:] for value in ("blue", LIST, OBJECT)] == written


def test_headers_cookies_flags_decimals_and_json_parameters(api):
    as_json = parameter("filter", "query", content={"application/json": {}})
    queries = [parameter(name, "query") for name in ("all", "over", "none")]
    api.one(parameters=[as_json, *queries, parameter("X-Tags", "header"), parameter("seen", "cookie")])

    sent = api.send(filter={"a": 1}, all=True, over=Decimal("1E-7"), none=None, seen="a; b=c", **{"X-Tags": LIST})

    assert dict(sent.url.params) == {"filter": '{"a":1}', "all": "true", "over": "0.0000001"}
    assert (sent.headers["x-tags"], sent.headers["cookie"]) == ("blue,black", "seen=a%3B%20b%3Dc")


def test_swagger_lists_forms_and_addresses(api):
    lists = [parameter(each, "query", type="array", collectionFormat=each) for each in ("csv", "tsv", "multi")]
    root = {"swagger": "2.0", "host": "old.test", "basePath": "/v2", "schemes": ["http", "https"]}
    api.one(parameters=[*lists, parameter("name", "formData", type="string", required=True)], root=root)

    sent = api.send(csv=LIST, tsv=LIST, multi=LIST, name="a&b")

    assert str(sent.url) == "https://old.test/v2/things?csv=blue,black&tsv=blue%09black&multi=blue&multi=black"
    assert (sent.headers["content-type"], sent.content, api.schema["required"]) == (FORM, b"name=a%26b", ["name"])


def test_any_text_stays_one_value_in_a_path_a_query_and_a_form(api):
    form = {"content": {FORM: {"schema": {"properties": {"f": {}}}}}}
    api.one("/a/{p}/b", parameters=[parameter("p", "path"), parameter("q", "query")], requestBody=form)

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.text("a/?#&=%+;{}@: é\n\\", min_size=1))
    def check(text):
        sent = api.send(p=text, q=text, f=text)
        path, _, query = sent.url.raw_path.decode().partition("?")
        assert (sent.url.host, [*map(unquote, path.split("/"))]) == ("api.test", ["", "v1", "a", text, "b"])
        assert parse_qsl(query) + parse_qsl(sent.content.decode()) == [("q", text), ("f", text)]

    check()


@pytest.mark.parametrize(
    "arguments",
    [
        *({"p": text} for text in ("..", ".", "", None, "../admin", "a\\..", [])),
        *({"h": text} for text in ("a\r\nX-Admin: 1", "é", ["a,b"])),
        {"spread": {"q": "unchecked"}},
        {"spread": {"key": "theirs"}},
        {"piped": ["a|b"]},
        {"deep": {"a][b": 1}},
        {"q": "\ud800"},
        {"q": float("nan")},
        {"unknown": 1},
    ],
)
def test_a_value_that_cannot_stay_one_value_is_not_sent(api, arguments, monkeypatch):
    monkeypatch.setenv("KEY", "ours")
    styled = [parameter("piped", "query", style="pipeDelimited"), parameter("deep", "query", style="deepObject")]
    plain = [parameter("p", "path"), parameter("h", "header"), parameter("q", "query"), parameter("spread", "query")]
    api.one("/a/{p}", parameters=plain + styled, root=SECURED, options={"auth": {"query": "KEY"}})

    with pytest.raises(NotSent):
        api.send(**{"p": "1", **arguments})
    assert api.requests == []


@pytest.mark.parametrize("name", ["logout", "LogOut", "logout/", "/logout", "ann//Wipe", "ann\\wipe", "ann:wipe", "/"])
def test_a_value_cannot_turn_a_call_into_another_operation(api, name):
    named = {"parameters": [parameter("name", "path")]}
    others = {
        path: {"get": {}} for path in ("/user/logout", "/user/{name}/wipe", "/user/{name}:wipe", "/{a}/{b}", "/user")
    }
    api.read({"/user/{name}": {"get": {"operationId": "op"}, **named}, **others})

    with pytest.raises(NotSent, match="another operation"):
        api.send(name=name)
    assert api.send(name="ann/bo").url.raw_path == b"/v1/user/ann%2Fbo"


def test_a_multipart_file_is_the_arguments_text_and_never_a_file_here(api, tmp_path):
    (tmp_path / "secret.txt").write_text("hidden")
    fields = {"file": {"type": "string", "format": "binary"}, "tags": {}, "meta": {}}
    api.one(requestBody={"content": {"multipart/form-data": {"schema": {"properties": fields}}}})

    sent = api.send(file="secret.txt", tags=LIST, meta={"a": 1})

    message = email.message_from_bytes(f"Content-Type: {sent.headers['content-type']}\n\n".encode() + sent.content)
    parts = [(part.get_filename(), part.get_payload()) for part in message.get_payload()]
    assert parts == [("file", "secret.txt"), (None, "blue"), (None, "black"), (None, '{"a":1}')]


def test_a_body_of_another_type_is_text(api):
    api.one(requestBody={"content": {"application/xml": {"schema": {"properties": {"a": {}}}}}})

    sent = api.send(body="<a>é</a>")

    assert (sent.headers["content-type"], sent.content.decode()) == ("application/xml", "<a>é</a>")
    assert not api.accepts(body={"a": 1})


@pytest.mark.parametrize(
    ("scheme", "seen"),
    [
        ("header", "x-key: a:b"),
        ("query", "?key=a%3Ab"),
        ("cookie", "cookie: key=a%3Ab"),
        ("basic", "authorization: Basic YTpi"),
        ("bearer", "authorization: Bearer a:b"),
        ("oauth", "authorization: Bearer a:b"),
    ],
)
def test_a_credential_comes_from_its_variable_at_each_call(api, monkeypatch, scheme, seen):
    api.one(root=SECURED, options={"auth": {scheme: "SHOP_KEY"}})
    with pytest.raises(NotSent, match="set SHOP_KEY"):
        api.send()
    monkeypatch.setenv("SHOP_KEY", "a:b\n")

    sent = api.send()

    assert seen in [f"?{sent.url.query.decode()}", *(f"{name}: {text}" for name, text in sent.headers.items())]


def test_a_credential_goes_only_where_it_is_asked_for_and_never_in_clear(api, monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    for public in ([], [{}]):
        assert "s3cret" not in str(api.one(security=public, root=SECURED, options={"auth": "KEY"}).send().headers.raw)
    assert api.one(options={"auth": "KEY"}).send().headers["authorization"] == "Bearer s3cret"
    with pytest.raises(NotSent, match="not encrypted"):
        api.one(servers=[{"url": "http://api.test"}], root=SECURED, options={"auth": "KEY"}).send()
    with pytest.raises(NotSent, match="not encrypted"):
        api.one(servers=[{"url": "http://api.test"}], options={"headers": {"X-Api-Key": "s3cret"}}).send()
    with pytest.raises(CatalogueError, match="did you mean `bearer`"):
        api.one(root=SECURED, options={"auth": {"baerer": "KEY"}})


def test_a_key_in_the_address_is_kept_out_of_the_log(api, monkeypatch, caplog):
    monkeypatch.setenv("KEY", "s3cret")
    caplog.set_level("INFO")

    api.one(root=SECURED, options={"auth": {"query": "KEY"}}).send()
    api.one("/open").send()

    assert "s3cret" not in caplog.text
    assert "/v1/open" in caplog.text


def test_an_error_that_repeats_a_token_from_the_hosts_headers_is_masked(api):
    api.one(options={"headers": {"Authorization": "Bearer s3/cret", "X-Version": "2"}})
    api.answer = lambda _: httpx.Response(401, text="s3/cret or s3\\/cret is wrong for version 2")

    with pytest.raises(OperationError, match=r"\[secret\] or \[secret\] is wrong for version 2"):
        api.send()


def test_what_the_host_sets_is_no_argument(api):
    names = ["x-key", "Authorization", "Host", "X-Tenant", "Idempotency-Key"]
    api.one(parameters=[parameter(n, "header") for n in names], root=SECURED, options={"headers": {"x-tenant": "t"}})

    api.tools["op"].call({}, headers={"X-Receipt": "r"})

    assert list(api.schema["properties"]) == ["Idempotency-Key"]
    assert (api.requests[0].headers["x-tenant"], api.requests[0].headers["x-receipt"]) == ("t", "r")
    assert "x-receipt" not in api.send().headers


@pytest.mark.parametrize(
    ("answer", "nothing_happened"),
    [
        (404, True),
        (429, True),
        (httpx.ConnectError, True),
        (408, False),
        (500, False),
        (303, False),
        (httpx.ReadTimeout, False),
    ],
)
def test_a_failure_says_whether_the_call_may_have_run_and_holds_no_secret(api, monkeypatch, answer, nothing_happened):
    def fail(request):
        if isinstance(answer, int):
            return httpx.Response(answer, text=f"bad: {request.url}", headers={"location": "https://elsewhere.test"})
        raise answer(str(request.url))

    monkeypatch.setenv("KEY", "s3cret/+")
    api.one(root=SECURED, options={"auth": {"query": "KEY"}}).answer = fail

    with pytest.raises((OperationError, NotSent)) as raised:
        api.send()

    assert (isinstance(raised.value, NothingHappened), len(api.requests)) == (nothing_happened, 1)
    assert "s3cret" not in str(raised.value)


def test_results_are_exact_and_no_cookie_passes_from_one_call_to_the_next(api):
    headers = {"content-type": "application/json", "set-cookie": "user=ann"}
    answers = [
        httpx.Response(200, content=b'{"n": 0.10}', headers=headers),
        httpx.Response(204),
        httpx.Response(200, text="hi"),
    ]
    api.one().answer = lambda _: answers.pop(0)

    assert [api.tools["op"].call({}) for _ in range(3)] == [{"n": Decimal("0.1")}, {"status": 204}, "hi"]
    assert "cookie" not in api.requests[1].headers


def test_a_relative_server_needs_a_base_url_and_reaches_this_machine_by_no_proxy(api, monkeypatch):
    class Echo(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.path.encode())

        def log_message(self, *_):
            pass

    api.one("/a/{p}", "get", servers=[{"url": "/v3"}], parameters=[parameter("p", "path")])
    with pytest.raises(NotSent, match="give a `base_url`"):
        api.send(p="1")
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        # As a proxy, it would be sent the whole address.
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "")
        threading.Thread(target=server.handle_request, daemon=True).start()
        with read_openapi("api.json", base_url=f"http://127.0.0.1:{server.server_port}/v3/") as source:
            assert source.tools[0].call({"p": "x/y z"}) == "/v3/a/x%2Fy%20z"


@pytest.mark.parametrize("secret", ["sk_live_51Habc123", "user:hunter2", "Bearer abc", "0123456789ABCDEF"])
def test_a_credential_that_is_given_in_place_of_its_variable_is_not_repeated(api, secret):
    for auth in (secret, {"bearer": secret}):
        with pytest.raises(NotSent, match="not the credential itself") as raised:
            api.one(root=SECURED, options={"auth": auth}).send()
        assert secret not in str(raised.value)
