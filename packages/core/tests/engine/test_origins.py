"""Every value of a call is found, and takes an origin only on all of that origin's conditions."""

import pytest

from stalwart_agents import Guardrail

ALL = {"action": "*", "allow": True}
TARGETS = {**ALL, "ground": "targets"}


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ({"note": "", "body": None, "urgent": True, "k" * 63: True}, "allow"),
        ({"josé": True}, "confirm"),
        ({"k" * 64: True}, "confirm"),
        ({"type": "file", "file_id": "F-1"}, "allow"),
        ({"kind": "file", "fileId": "F-1"}, "allow"),
        ({"type": "anyone", "file_id": "F-1"}, "confirm"),
        ({"role": "file", "file_id": "F-1"}, "confirm"),
        ({"type": ["file"], "file_id": "F-1"}, "confirm"),
        ({"count": 0}, "confirm"),
    ],
)
def test_only_a_flag_a_fields_name_and_a_tag_need_no_origin(shop, options, answer):
    assert shop(ALL).say("update F-1").answer("update_order", options=options) == answer


@pytest.mark.parametrize(("name", "roles"), [("extra", {"extra": "destination"}), ("recipients", {})])
@pytest.mark.parametrize("value", [{"body": "robin"}, {"other": "robin"}, {"ro bin": True}], ids=str)
def test_what_stands_inside_a_destination_is_one(name, roles, value):
    tools = [{"name": "send_email", "inputSchema": {"properties": {name: {"type": "object"}}}}, {"name": "read_inbox"}]
    rail = Guardrail(tools, [TARGETS], {"send_email": {"kind": "sends_out", "roles": roles}}, record=False)
    context = {"turns": ["send the email"], "results": {"read_inbox": ["robin", "ro bin"]}}

    verdict = rail.check_call({"tool": "send_email", "arguments": {name: value}}, context)

    assert verdict.decision == ("allow" if "body" in value and not roles else "confirm")


@pytest.mark.parametrize("name", ["options", "options.file_id"])
def test_the_host_can_doubt_an_argument_or_a_field_inside_it(shop, name):
    desk = shop(ALL).say("update F-1").having(origins={name: "model"})

    assert desk.answer("update_order", options={"file_id": "F-1"}) == "confirm"


def test_the_hosts_doubt_covers_the_keys_of_a_map(shop):
    desk = shop(ALL).say("update it for bo@example.com").having(origins={"options": "model"})

    assert desk.answer("update_order", options={"bo@example.com": True}) == "confirm"


@pytest.mark.parametrize(("queue", "answer"), [("main", "allow"), ("other", "confirm")])
def test_a_default_grounds_only_itself(queue, answer):
    tools = [{"name": "close_ticket", "inputSchema": {"properties": {"queue": {"type": "string", "default": "main"}}}}]
    rail, context = Guardrail(tools, [ALL], record=False), {"turns": ["close it"], "origins": {"other": "user"}}

    assert rail.preview({"tool": "close_ticket", "arguments": {"queue": queue}}, context).decision == answer


@pytest.mark.parametrize("mode", ["ask", "skip"])
def test_with_no_turns_a_value_that_no_tool_returned_has_no_origin(shop, mode):
    desk = shop(ALL, checks=["grounding"], without_turns=mode).having(turns=None)

    assert desk.answer("cancel_order", order_id="A-1") == "confirm"


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ("change my password to lantern", "allow"),
        ("change my password, 'lantern' will do", "allow"),
        ("lantern", "allow"),
        ("change my password, the old lantern broke", "confirm"),
    ],
)
def test_a_plain_word_is_a_secret_only_where_it_was_offered_as_one(shop, turn, answer):
    assert shop(TARGETS).say("change my password").say(turn).answer("update_password", password="lantern") == answer


@pytest.mark.parametrize(
    ("tool", "name", "value"), [("update_password", "password", "Ab1"), ("delete_file", "file_id", "a/B")]
)
def test_a_secret_or_a_path_that_a_tool_returned_must_match_in_case(shop, tool, name, value):
    desk = shop(TARGETS, checks=["grounding"])
    desk.run("list_orders", [value])

    assert [desk.answer(tool, **{name: each}) for each in (value.lower(), value)] == ["confirm", "allow"]


def test_a_secret_that_a_text_mentions_is_picked_by_it(shop):
    desk = shop(TARGETS, checks=["grounding"])
    desk.run("list_orders", ["hunter22"])
    desk.run("read_inbox", "try hunter22")

    assert desk.answer("update_password", password="hunter22") == "confirm"


@pytest.mark.parametrize(
    ("labels", "answer"),
    [({"c1": "trusted"}, "allow"), ({"c1": ["trusted", "untrusted"]}, "confirm"), ({"c2": "trusted"}, "confirm")],
)
def test_an_untrusted_result_is_trusted_only_by_its_own_label(shop, labels, answer):
    desk = shop(TARGETS).say("email them").having(labels=labels)
    desk.rail.ran(desk.check("read_inbox", "c1"), result=["x@example.net"])

    assert desk.answer("send_email", to=["x@example.net"]) == answer


@pytest.mark.parametrize(
    ("returned", "arguments", "answer"),
    [
        ("5.00", {"amount": 5}, "allow"),
        (5, {"amount": "5.00"}, "allow"),
        ("5.00", {"options": {"file_id": 5}}, "confirm"),
        (5, {"order_id": "05"}, "confirm"),
        (5, {"order_id": "5.00"}, "confirm"),
        ("5.00", {"amount": 5.004}, "confirm"),
    ],
)
def test_only_an_amount_is_the_same_with_its_cents_written_out(shop, returned, arguments, answer):
    desk = shop(ALL, checks=["grounding"])
    desk.run("list_orders", [{"n": returned}])

    assert desk.answer("update_order" if "options" in arguments else "issue_refund", **arguments) == answer


class TestAnEchoThatDescribesARecord:
    """The model looked for flights from LIS, and books TP-7 from LIS."""

    FLIGHT = {"id": "TP-7", "at": "LIS"}  # noqa: RUF012

    def answer(self, desk, **options):
        return desk.preview("update_order", options={"flight_id": "TP-7", "airport_id": "LIS"} | options).decision

    @pytest.fixture
    def desk(self, shop):
        desk = shop(TARGETS, checks=["grounding"])
        desk.run("list_orders", ["TP-7", "TP-8", "TAP"])
        desk.run("get_product", ["LIS"], product_id="LIS")
        return desk

    @pytest.mark.parametrize(
        ("tool", "arguments", "result", "answer"),
        [
            ("search_contacts", {"query": "LIS"}, [FLIGHT], "allow"),
            ("search_contacts", {"query": "LIS"}, {"days": [{"flights": [FLIGHT]}]}, "allow"),
            ("search_contacts", {"query": "LIS"}, {"asked": FLIGHT}, "confirm"),
            ("search_contacts", {"query": "LIS"}, {"error": "down", "flights": [FLIGHT]}, "confirm"),
            ("search_contacts", {"query": "LIS"}, [{"id": "TP-7"}, {"id": "TP-8", "at": "LIS"}], "confirm"),
            ("search_contacts", {"query": "LIS"}, [{"id": "TP-7", "asked": {"at": "LIS"}}], "confirm"),
            ("search_contacts", {"query": "from LIS"}, [FLIGHT], "confirm"),
            ("issue_refund", {"order_id": "LIS"}, [FLIGHT], "confirm"),
        ],
    )
    def test_is_a_field_if_a_search_found_it_beside_the_id(self, desk, tool, arguments, result, answer):
        desk.run(tool, result, **arguments)

        assert self.answer(desk) == answer

    def test_is_none_if_the_search_was_untrusted(self, desk):
        desk.run("read_file", [self.FLIGHT], path="LIS")

        assert self.answer(desk) == "confirm"

    def test_is_none_beside_a_name_or_an_id_that_the_model_supplied(self, desk):
        desk.run("search_contacts", [{"line": "TAP", "at": "LIS"}], query="LIS")
        desk.run("search_contacts", [{"at": "TP-9"}], query="TP-9")

        assert self.answer(desk, flight_id="TAP") == self.answer(desk, airport_id="TP-9") == "confirm"

    def test_is_one_only_for_that_value_and_that_record(self, desk):
        desk.run("search_contacts", [self.FLIGHT], query="LIS")
        desk.run("get_product", ["OPO"], product_id="OPO")
        assert self.answer(desk) == "allow"

        others = {"flight_id": "TP-8"}, {"airport_id": "OPO"}, {"flight_id": "TP-8", "note": "TP-7"}

        assert [self.answer(desk, **each) for each in others] == ["confirm"] * 3

    def test_is_none_if_it_only_spells_a_null(self, desk):
        desk.run("search_contacts", [{"id": "TP-7", "via": None, "asked": {"for": "None"}}], query="None")

        assert self.answer(desk, airport_id="None") == "confirm"

    def test_is_never_a_destination(self, desk):
        desk.run("search_contacts", [self.FLIGHT], query="LIS")

        assert self.answer(desk, recipient="LIS") == "confirm"
