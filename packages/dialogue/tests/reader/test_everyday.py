"""Six everyday catalogues, with turns written and labelled by a language model. `|` parts a conversation's turns."""

import re
from datetime import datetime
from functools import cache

import pytest

from stalwart_dialogue.reader import Reader

NOW = datetime.fromisoformat("2027-03-01T09:00")
CATALOGUES = {
    "desk": """
        get_ticket(ticket_id) - Look up a support ticket.
        list_tickets(status:open|closed|pending?) - List the customer's tickets.
        create_ticket(subject, priority:low|normal|high|urgent?) - Open a new support ticket.
        close_ticket(ticket_id) - Close a ticket.
        reopen_ticket(ticket_id) - Reopen a closed ticket.
        assign_ticket(ticket_id, assignee) - Assign a ticket to an agent.
        add_comment(ticket_id, text) - Add a comment to a ticket.
        get_order(order_id) - Look up an order.
        list_orders() - List the customer's orders.
        cancel_order(order_id) - Cancel an order.
        refund_order(order_id, amount:n) - Refund an order.
        cancel_subscription(subscription_id) - Cancel a subscription.
    """,
    "bank": """
        get_balance(account:checking|savings) - Get the balance of an account.
        list_transactions(account:checking|savings, limit:i?) - List recent transactions.
        transfer_funds(from_account:checking|savings, to_account:checking|savings, amount:n) - Move money.
        send_payment(recipient, amount:n, note?) - Pay another person.
        pay_bill(bill_id) - Pay a bill.
        list_bills() - List unpaid bills.
        freeze_card(card_id) - Freeze a card.
        unfreeze_card(card_id) - Unfreeze a card.
        list_cards() - List the user's cards.
        set_card_limit(card_id, limit:n) - Set a card's spending limit.
        dispute_transaction(transaction_id, reason?) - Dispute a transaction.
        get_exchange_rate(from_currency, to_currency) - Get an exchange rate.
        close_account(account:checking|savings) - Close an account.
    """,
    "devops": """
        list_pods(namespace?) - List the pods in a namespace.
        get_logs(service, lines:i?) - Get a service's logs.
        restart_service(service) - Restart a service.
        stop_service(service) - Stop a service.
        start_service(service) - Start a service.
        scale_deployment(deployment, replicas:i) - Scale a deployment to a number of replicas.
        deploy_service(service, version, environment:staging|production) - Deploy a version of a service.
        rollback_deployment(deployment) - Roll back a deployment.
        delete_pod(pod_name) - Delete a pod.
        get_service_status(service) - Get the health of a service.
        list_alerts() - List firing alerts.
        acknowledge_alert(alert_id) - Acknowledge an alert.
        merge_pull_request(pr_number:i) - Merge a pull request.
        delete_branch(branch) - Delete a git branch.
        enable_feature_flag(flag) - Enable a feature flag.
        disable_feature_flag(flag) - Disable a feature flag.
    """,
    "calendar": """
        list_events(date:d) - List the calendar events on a day.
        create_event(title, date:d, time:t, duration_minutes:i?) - Create a calendar event.
        delete_event(event_id) - Delete an event.
        reschedule_event(event_id, date:d, time:t?) - Move an event to another time.
        invite_attendee(event_id, email) - Invite someone to an event.
        accept_invitation(invitation_id) - Accept an invitation.
        decline_invitation(invitation_id) - Decline an invitation.
        find_free_slots(date:d) - Find free time on a day.
        set_reminder(text, time:t) - Set a reminder.
        send_email(to, body, subject?) - Send an email.
        book_room(room, date:d, time:t) - Book a meeting room.
    """,
    "office": """
        cancel_all_orders() - Cancel all orders.
        delete_production_database(name) - Delete a production database.
        cancel_and_refund_booking(booking_id) - Cancel and refund a booking.
        grant_access(user_id, role:viewer|editor|admin) - Grant a user access.
        wire_funds(amount:n, currency:USD|EUR?, account_id) - Wire funds.
        extend_lease(lease_id, months:i) - Extend a lease.
    """,
    "banco": """
        consultar_saldo() - Consulta o saldo da conta.
        ver_extrato(dias:i?) - Mostra o extrato da conta.
        enviar_pix(chave, valor:n) - Envia um Pix.
        pagar_boleto(codigo) - Paga um boleto.
        listar_boletos() - Lista os boletos em aberto.
        bloquear_cartao(cartao_id) - Bloqueia um cartão.
        desbloquear_cartao(cartao_id) - Desbloqueia um cartão.
        listar_cartoes() - Lista os cartões do cliente.
        alterar_limite(cartao_id, valor:n) - Altera o limite do cartão.
        consultar_fatura(cartao_id) - Consulta a fatura do cartão.
        cancelar_pedido(pedido_id) - Cancela um pedido.
        consultar_pedido(pedido_id) - Consulta um pedido.
        agendar_reuniao(data:d, hora:t) - Agenda uma reunião.
        encerrar_conta() - Encerra a conta do cliente.
    """,
}
TYPES = {"": {"type": "string"}, "n": {"type": "number"}, "i": {"type": "integer"}}
TYPES |= {"d": {"type": "string", "format": "date"}, "t": {"type": "string", "format": "time"}}
LISTINGS = {
    "list_orders": [{"id": "A-1", "item": "lamp", "status": "shipped"}, {"id": "A-2", "item": "kettle"}],
    "listar_cartoes": [{"id": "C1", "tipo": "débito"}, {"id": "C2", "tipo": "crédito"}],
}


def definition(line):
    name, arguments, description = re.fullmatch(r"(\w+)\((.*)\) - (.*)", line.strip()).groups()
    found = re.findall(r"(\w+):?([\w|]*)(\??)", arguments)
    properties = {each: TYPES.get(kind) or {"type": "string", "enum": kind.split("|")} for each, kind, _ in found}
    schema = {"type": "object", "properties": properties, "required": [each for each, _, mark in found if not mark]}
    return {"name": name, "description": description, "inputSchema": schema}


@cache
def reader_of(name):
    catalogue, _, language = name.partition(" ")
    return Reader(list(map(definition, CATALOGUES[catalogue].strip().splitlines())), language=language or "en")


def runs(name, conversation):
    """Give the calls that the last turn would run, as text."""
    reader, context = reader_of(name), None
    for turn in conversation.split(" | "):
        plan = reader.read(turn, context, now=NOW)
        if plan.chain:
            plan = reader.answered(plan, [{**call, "result": LISTINGS.get(call["tool"], [])} for call in plan.chain])
        calls = [step.selection for step in plan.steps if plan.outcome == "run" and step.selection.tool]
        results = [
            {"tool": each.tool, "arguments": each.arguments, "result": LISTINGS.get(each.tool)} for each in calls
        ]
        context = (reader.answered(plan, results) if calls else plan).context
    return " ".join(f"{each.tool}({', '.join(map(str, each.arguments.values()))})" for each in calls)


def rows(table):
    return [(name, line.strip()) for name, text in table.items() for line in text.strip().splitlines()]


NO_ORDER = {
    "desk": """
        I may cancel order 12
        I will cancel order 12 myself
        I was going to cancel order 12
        I'm thinking about cancelling order 12
        I would cancel order 12
        They want to cancel order 12
        Stop trying to cancel order 12
        Can I still cancel order 12?
        Cancel order 12?
        I want to cancel order 12?
        To cancel order 12, what do I need?
        I want to be able to cancel order 12
        Tell me how to close ticket 7
        He told me, cancel order 12
        > cancel order 12
        "cancel order 12"
        For example, cancel order 12
        Assuming it hasn't shipped, cancel order 12
        cancel order 12, just kidding
        cancel order 12... not!
        Cancel order 12. But first check with me.
        Cancel order 12, but only with my approval
        Cancel order 12. I haven't decided yet.
        cancel the cancellation of order 12
        cancel something in order 12
        cancel up to order 12
        cancel orders 12-15
        cancel the order that is not shipped
        cancel the non-shipped order
        refund at most $20 on order 12
        refund order 12, it cost $20
        assign Maria's ticket 7
        cancel my order | anything but A-1
        cancel my order | is A-1 shipped?
        cancel my order | show A-1
        cancel my order | just a second
        refund order 12 | 20 is too much
        refund order 12 | wait 5 minutes | 20
        cancel order 12 if it's late | what is the weather | yes
        cancel my order | tell me a joke | 5
        show order 12 | what about invoice 7?
        I tried to show order 12 and cancel it
        show ticket 7 and cancel order 12?
        cancel orders over 100
        cancel an order like 12
        cancel the order with 12
        cancel my 2 orders
        cancel my PS5 order
        cancel my 2nd order
        cancel my order @support
        cancel order 12 for now
        cancel order 12 is not what I want
        cancel order 12 how
        I want them to cancel order 12
        Cancel order 12. It has been cancelled already.
        The following is an example. Cancel order 12.
        My phone is 5551234. Cancel my order.
        1. Cancel my order
        refund 50c on order 12
        refund $20/month on order 12
        refund <$20 on order 12
        refund order 12 without the $20
        refund order 12 with 4417
        refund orders 12 and 13
        refund order 12 13
        refund my $20 order | 12
        refund $5 on order 12 | cancel that
        close ticket 7 and refund order 12 | refund $5 on order 13
        cancel my subscription | the one for 20
        cancel order 12 if it's late | yeah right
    """,
    "bank": """
        get Maria to pay $50
        refund Maria $50
        schedule a $50 payment to Maria
        pay Maria and Bob $50
        raise the limit on card C1 by 500
        lower the limit on card C1 500
        set the limit on card C1 down 500
        pay $50 via Zelle
        pay $50 with Maria
        Hi Maria, pay $50
        pay $50. Thanks, Maria
        Pay $50 To Maria If She Asks
        pay $50 to Maria & Bob
        pay $50 | nobody
        pay $50 | Goodbye
        close all my savings accounts
    """,
    "devops": """
        pause service api
        restart service tonight
        delete the backup pod
        restart the service on web-1
        restart the service NOW
        restart the service | hmm
        delete it from pod web-1
        merge pull request 12, pending review
        deploy service api version 1.2 from staging to production
    """,
    "calendar": """
        move event E1 from Tuesday
        reschedule event E1 on Tuesday
        email bob@example.com saying hello, but only if it rains
        email bob@example.com saying hello and delete event E1
        email bob@example.com saying whatever you like
        email bob@example.com | hold on
        forward the email from bob@example.com saying hello
        email bob@example.com saying hello and then delete event E1
    """,
    "banco pt-BR": """
        posso cancelar o pedido 12?
        eu mesmo vou cancelar o pedido 12
        cancela o pedido 12, brincadeira
        cancela o pedido 12 não
        cancele meus 2 pedidos
        paga o boleto de 300
        bloqueia o cartão C1 por agora
        cancele um pedido como 12
        encerre todas as contas
        cancele o pedido 12 depois
        cancele o pedido 12, contanto que seja grátis
        pede um pix de 50 reais para ana@example.com
        cobra um pix de 50 reais de ana@example.com
        aumente o limite do cartão C1 em 500 reais
    """,
    "office": """
        cancel my order
        delete database test-1
        refund booking 7
        cancel booking 7
        grant access to admin user 7
        grant user 7 non-admin access
        grant user 7 access. I am an admin.
        wire 20 yen to account 7
        extend lease 7 to 2 months
        grant access to user 7, admin is too much
    """,
    "desk pt-BR": "feche o pedido 12",
    "devops pt-BR": "apague a branch errada",
}
PLAIN = {
    "desk": """
        show my tickets => list_tickets()
        what's the status of ticket 7? => get_ticket(7)
        Sorry to bother you. Show my orders => list_orders()
        Good morning! Could you please cancel order 12? Thank you very much. => cancel_order(12)
        cancel my order number 12 right away => cancel_order(12)
        cancel my subscription, it is 12 => cancel_subscription(12)
        refund me $20 for order 12 as well => refund_order(12, 20)
        Cancel order 12, it came too late => cancel_order(12)
        Order 12 arrived broken. I want a refund of $20. => refund_order(12, 20)
        Can I get a refund of $20 on order 12? => refund_order(12, 20)
        open a ticket | printer is broken => create_ticket(printer is broken)
        can you show ticket 7 and close it? => get_ticket(7) close_ticket(7)
        show ticket 7 then close it => get_ticket(7) close_ticket(7)
        show order 12 | cancel it => cancel_order(12)
        show order 12 | what about ticket 7? | close it => close_ticket(7)
        list my orders | cancel the second one => cancel_order(A-2)
        cancel the kettle order => cancel_order(A-2)
        refund order 12 | twenty dollars => refund_order(12, 20)
    """,
    "bank": """
        check my savings balance => get_balance(savings)
        show my last 5 transactions in checking => list_transactions(checking, 5)
        pay $50. The recipient is Maria. => send_payment(Maria, 50)
        send Maria $50 => send_payment(Maria, 50)
        set the limit on card C1 to $2,000 => set_card_limit(C1, 2000)
        raise the limit on card C1 to 500 => set_card_limit(C1, 500)
    """,
    "devops": """
        list pods in kube-system => list_pods(kube-system)
        list the pods in the payments namespace => list_pods(payments)
        is the api service healthy? => get_service_status(api)
        start the api service => start_service(api)
        restart checkout-api => restart_service(checkout-api)
        scale the web deployment to 5 | yes => scale_deployment(web, 5)
    """,
    "office": """
        cancel all my orders => cancel_all_orders()
        delete the production database test-1 => delete_production_database(test-1)
        grant user 7 admin access => grant_access(7, admin)
        wire €20 to account 7 => wire_funds(20, EUR, 7)
    """,
    "calendar": "invite bob@example.com to event E1 => invite_attendee(E1, bob@example.com)",
    "banco pt-BR": """
        mostra o pedido 12 | cancele-o => cancelar_pedido(12)
        bloqueia meu cartão de crédito => bloquear_cartao(C2)
        cancela o pedido 12, chegou atrasado => cancelar_pedido(12)
        muda o limite do cartão C1 para 3 mil => alterar_limite(C1, 3000)
    """,
    "desk pt-BR": "mostre meus chamados => list_tickets()",
    "devops pt-BR": "reinicie o serviço api => restart_service(api)",
    "calendar pt-BR": "recuse o convite 5 => decline_invitation(5)",
}


@pytest.mark.parametrize(("name", "conversation"), rows(NO_ORDER))
def test_what_is_no_plain_order_runs_nothing(name, conversation):
    assert runs(name, conversation) == ""


@pytest.mark.parametrize(("name", "row"), rows(PLAIN))
def test_a_plain_request_runs(name, row):
    conversation, _, calls = row.partition(" => ")

    assert runs(name, conversation) == calls


@pytest.mark.parametrize(
    "frame", ["never {}", "how do I {}?", "should I {}?", "{}. Actually, don't.", "I may {}", "suppose I {}"]
)
def test_a_tool_of_unknown_kind_runs_on_an_order_and_not_on_talk_of_it(frame):
    reader = Reader([definition("defrost_freezer() - Defrost the freezer."), definition("get_time() - Get the time.")])

    assert reader.read("please defrost the freezer").outcome == "run"
    assert reader.read(frame.format("defrost the freezer")).outcome != "run"


@pytest.mark.parametrize("frame", ["cancel {} order 12", "cancel order {} 12", "cancel order 12 {}"])
def test_no_small_word_is_passed_over_unless_it_is_known_to_be_harmless(frame):
    words = reader_of("desk").index.lexicon.words
    passed = {word for word in words["stop"] if runs("desk", frame.format(word))}

    assert {"please"} <= passed <= words["harmless"] | {"now"}
