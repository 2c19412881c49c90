"""What `Agent` is given in Python: each sort of tool, and each mistake."""

import asyncio
from contextvars import ContextVar

import pytest
from langchain_core.tools import tool as langchain_tool

from stalwart_agents import Agent, StalwartError


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"tools": "get_order"}, "`tools`"),
        ({"tools": [7]}, "tool"),
        ({"tools": ["get_order"]}, "nothing to run it"),
        ({"hands_off_to": ["billing"]}, "`hands_off_to`"),
        ({"client": "http://router.test"}, "`client`"),
        ({"model": 7}, "`model`"),
        ({"system": ["Be kind."]}, "`system`"),
        ({"atomic": "stop"}, "`atomic`"),
        ({"max_steps": 0}, "`max_steps`"),
        ({"replies": True}, "`replies`"),
        ({"replies": {"phrasing": {}}}, "did you mean `phrasings`"),
        ({"answers": {"k": 3}}, "`index`"),
        ({"on_unread": "answer"}, "needs documents"),
        ({"budget": {"call": 1}}, "did you mean `calls`"),
    ],
)
def test_a_wrong_option_is_named(shop, options, named):
    with pytest.raises(StalwartError, match=named):
        shop.agent(**options)


def test_langchain_tools_run_whether_plain_or_async():
    @langchain_tool
    def get_pet(pet_id: str) -> str:
        """Look up a pet."""
        return f"{pet_id} is a cat"

    @langchain_tool
    async def book_visit(pet_id: str) -> None:
        """Book a visit for a pet."""
        booked.append(pet_id)

    async def talk():
        await desk.achat("book a visit for pet P-7", "u")
        return await desk.aconfirm("u")

    desk, booked = Agent("desk", [get_pet, book_visit], record=False), []

    assert desk.chat("look up pet P-7", "u").text == "P-7 is a cat"
    assert asyncio.run(talk()).text.startswith("Done")
    assert booked == ["P-7"]


def test_a_tool_sees_its_callers_context_and_cannot_change_it():
    tenant = ContextVar("tenant")

    def get_tenant():
        return tenant.set("other").old_value

    tenant.set("acme")

    assert Agent("desk", [get_tenant], record=False).chat("get the tenant", "u").text == tenant.get() == "acme"
