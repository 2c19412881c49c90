"""No request that the OpenAPI document allows, or that breaks it, gets a 5xx."""

import os
from contextlib import suppress

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode

from stalwart_agent import Agent
from stalwart_agent.commands.chat import EXAMPLE

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", "4"))
#: Made-up names would seldom get past the first look-up.
REAL = {"agent": "desk", "catalogue": None, "language": "en", "tool": "refund_order", "user": "u-1", "project": "shop"}


def made_real(part):
    return {key: REAL.get(key, made_real(each)) for key, each in part.items()} if isinstance(part, dict) else part


def test_no_request_gets_a_server_error(serve, stack, storage):
    server = serve(agent=stack.enter_context(Agent.from_file(EXAMPLE, storage=storage, record=False)))
    schema = schemathesis.openapi.from_dict(server.stranger.get("/openapi.json").json())
    schema.validate()
    operations, failures, succeeded = [each.ok() for each in schema.get_all_operations()], {}, set()

    for operation in operations:
        modes = list(GenerationMode) if operation.body else [GenerationMode.POSITIVE]
        for mode in modes:

            @settings(
                max_examples=EXAMPLES,
                derandomize=True,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def send(case):
                for real in (False, True):
                    if real:
                        case.body, case.query = made_real(case.body), made_real(case.query)
                    answer = case.call(server.url, headers={"Authorization": server.operator.headers["authorization"]})
                    if answer.status_code >= 500:
                        failures[case.operation.label] = case.as_curl_command()
                    elif answer.status_code == 200:
                        succeeded.add(case.operation.label)

            with suppress(Unsatisfiable):  # Some bodies cannot be made wrong.
                send()

    assert failures == {}
    assert len(succeeded) > len(operations) / 2
