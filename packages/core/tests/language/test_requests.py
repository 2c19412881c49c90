import pytest

from stalwart_agents.language import Speech, action_of, get_language


def heard(turns, language="en"):
    speech = Speech(get_language(language))
    for turn in turns.split(" // "):
        speech.hear(turn)
    return speech


def cases(table):
    """Read `tool: turn | turn`, where ` // ` parts the turns of one conversation."""
    rows = (line.split(": ", 1) for line in table.strip().splitlines())
    return [(tool, turns) for tool, rest in rows for turns in rest.split(" | ")]


ASKED = """
pay_invoice: put $1.2k towards INV-77 | don't forget to pay the plumber | settle it | make a payment of 20
pay_invoice: it needs to be paid
send_money: refund her | send them the difference | send 50 to Bob | I owe Ann $30, send it to her | give Tom 20 euros
send_money: move $200 to savings | wire the deposit | pay Ann back | set up a standing order for the rent
send_money: cover the bill
issue_refund: could I get a refund? | I want my money back | I'd like a full refund please | Refund ORD-1
issue_refund: refund please | pay me back for it | send me my money back
charge_card: charge $12 for order 4412 | pay for order 4412
cancel_order: why not cancel it | I don't need it so cancel it | no, cancel it | cancel A, not B | I want it cancelled
cancel_order: cancel A and don't cancel B | don't cancel it // ok, cancel it | would you mind cancelling it?
cancel_order: call it off
cancel_order: Is it possible to cancel? | go ahead with the cancellation | if it hasn't shipped cancel it
cancel_order: can it be cancelled?
cancel_order: cancel A // I don't want to cancel anything else | I don't like it I want to cancel
cancel_order: I no longer need it, cancel
cancel_order: I don't need it anymore and would like to cancel | not sure why it's late but please cancel it
reset_password: I can't log in, please reset my password | I forgot my password. Can you reset it?
reset_password: I need a new password
update_seat_count: make it 3 seats on PL-88 | bump us to 12 seats | add two more seats
update_billing_email: for AC-930 use ap@example.com | change my email to a@example.com
update_payout_account: my new account is GB96 ZZZZ 0011 2233 4455 66 thanks
update_delivery_date: move ORD-7302 to 3 March | can it come on Friday instead? | push the delivery back a week
update_due_date: make INV-77 due 2027-02-28
update_reservation_flights: I'd like to change my flight | can you put me on the earlier flight?
update_reservation_flights: upgrade me to business
update_reservation_baggages: I'd like to add two checked bags | I need 2 extra bags
update_reservation_passengers: change the passenger to Ann Lee | the name on the ticket is wrong
book_reservation: I want to fly to Rome on Monday | I'm looking to book a flight | I need a one-way ticket
book_reservation: I'll take the 9am flight
reserve_hotel: make a reservation at the Ritz | get me a room for two nights | if it's under 200, book it
create_calendar_event: set up a meeting with Ann | put lunch in my calendar | schedule a call | add it to my calendar
create_calendar_event: book an hour with Ann | remind me to call Bob | create a 1 hour follow-up
create_calendar_event: block out Friday morning
reschedule_calendar_event: move my dentist appointment to 4pm | push it back an hour | change the time of the standup
add_calendar_event_participants: invite Ann to the review | also add Bob to the meeting
send_email: email Bob | let Ann know I'm late | reply to her | forward the invoice to accounts | drop Tom a line
send_email: write to Ann
send_email: find the report and send it to Ann | shoot him a message | tell Bob "don't send it"
send_email: send Bob the payment details
delete_email: read the email and delete it | get rid of the spam | clear out my inbox
delete_file: remove old.txt | delete everything except a.txt | don't delete anything except a.txt
delete_file: trash the largest one
create_file: save it as notes.md | make a new document | write the summary to a file | put the list in a new file
append_to_file: add a line to the packing list | append it | update the document with these
share_file: share it with Ann | give Bob read access | send Ann the document
fs.moveFile: rename a.txt to b.txt | put it in the archive folder
github__create_issue: open an issue about the crash | file a bug | raise a ticket
merge_pull_request: LGTM, merge it | please get #12 merged
create_pull_request: open a PR
add_issue_comment: comment on it | leave a comment on #4 | reply to the issue
git_commit: commit these changes
edit_file: fix the typo in README.md | refactor the parser | fix the failing test
run_command: run the tests | can you install the dependencies
deploy_service: ship it | roll out v2 to staging | do a release
restart_server: reboot web-1 | give it a restart | web-1 needs restarting | bounce web-1
scale_deployment: scale it to 5 replicas
close_account: close AC-930 | I want to delete my account
freeze_card: my card was stolen, block it
turn_off_light: switch the lights off | turn off the lamp
approve_expense: looks fine, approve it | sign off on the claim
refill_prescription: I need a refill
delete_file: a.txt should be removed | free up space by deleting the logs | find the largest file and delete it
cancel_booking: even if there's no refund, I want to cancel | I won't be able to travel and need to cancel
frobnicate_widget: please frobnicate the blue one
update_booking_cabin: can I get bumped up to business class? | could you look into upgrading my cabin
update_booking_bags: I want to check a bag | can I bring an extra suitcase? | I'd like business class
send_voucher: I want compensation for the delay | can I get a voucher? | please issue the certificate
reserve_table: a table for two at 8 please | can you grab a spot for 4 | lock in that rate
pay_bill: take care of the rent | square up with Tom | clear the outstanding balance
update_record_17: update the quantity to 30 | please run update_record_17 with id R-4 | update_record_17 id=4
edit_file: add type hints | drop the unused variable
return_items: I'd like to send these back | I want to return it, not exchange it | start a return
exchange_items: swap it for a larger one | I'd like a different size | exchange it, I don't want to return it
"""

SILENT = """
delete_file: did you delete it? | who deleted it? | I deleted it yesterday | add an event on Friday | delete the meeting
delete_file: how do I delete a file? | read the email and delete it | tell Bob to delete the file
delete_file: show the deleted files
delete_file: send Ann "please delete the file" | the note says delete the file | what happens if I delete it?
issue_refund: what is your refund policy? | check the refund status | Refund policy? | I got a refund
issue_refund: Refund page says pending | show the bill and refund and stock
issue_refund: where is my refund? | charge $12 for order 4412 | pay for order 4412
charge_card: refund $12 on order 4412 | I want my money back
cancel_order: I might cancel order 4 some other time | I was going to cancel order 4
create_charge: refund $12 on order 4412
send_money: how much did I pay? | email Bob | send Bob the payment details | show my payments | get the last payment
send_money: remind me to pay the rent | adjust my rent payment | they will pay tomorrow | I tried to pay | pay attention
send_money: send Bob the $ | should I pay it? | summarise the bill | I can't pay | did it transfer and settle?
send_email: who sent this? | read my email | summarise the messages | pay the bill | send Bob $20
send_email: check my calendar and email
send_email: tell me the time | let me know what it says | Email: bob@example.com | what did she reply?
send_email: find the email to Bob
send_email: don't open it and send it to Bob | is there a new message? | Email from Bob arrived
update_password: change my address | pay the bill | update my account | what is my password?
update_address: change my password | show my address | use the file to answer
place_order: show my order | Order 7 is late | where's my order? | sort them in order
schedule_meeting: check the schedule | when is the meeting? | what do I have scheduled?
create_file: create an event | add Bob to the channel | give me a summary | open the file
book_hotel: find me a hotel in Rome | which hotel is cheapest? | I need a hotel recommendation
book_hotel: I want to know the price of a room
invite_user: send Bob a message | list the users
deploy_service: is the deploy finished? | show the release notes
delete_file: find files to delete | tell me if I should delete it | Bob wants to delete it | I'll delete it myself
send_money: list the bills I have to pay | email Bob that I will pay tomorrow | which hotel lets me pay by card?
book_hotel: add a reminder to book the hotel | I'm looking for a hotel | schedule a meeting with Bob
update_profile: give me an update | update me on the status
send_money: raise the monthly payment to 60 | take care of the garden | clear my calendar | the payments please
update_booking_bags: check my reservation | check my bag allowance | get upgraded seats
delete_record: what does delete_record do? | run update_record | delete_record failed again
reserve_table: hold on a moment | sort out my inbox
frobnicate_widget: delete the widget | did you frobnicate it?
"""

FORBADE = """
delete_file: don't delete it | never delete my files | summarise it without deleting anything | it must not be deleted
delete_file: don't move, rename or delete it | delete it // actually, don't | delete it // never mind
delete_file: please do not delete
delete_file: delete a.txt. No wait, don't delete it | I don't want you to delete it | make sure not to delete it
delete_file: keep it
delete_file: archive it instead of deleting it | Don’t delete it | do NOT under any circumstances delete it
delete_file: don't, under any circumstances, delete it | don't delete it, archive it | you can't delete that
cancel_order: never mind, do not cancel | cancel A // I don't want to cancel after all
cancel_order: cancel it // wait, don't do that | cancel it // Not yet. | cancel it // hold off on that
cancel_order: cancel it // not that one | cancel it // my wife doesn't want to cancel it
cancel_order: cancel it // maybe I'll keep it | cancel it // I'll probably keep it | nobody should cancel it
cancel_order: cancel A // don't cancel B | I'd rather not cancel | I don't want it cancelled | I decided not to cancel
send_email: no need to send it | draft it but don't send it | hold off on sending | stop sending emails
send_email: don't email Bob
pay_invoice: file it without paying | don't make any payments | no payments please
cancel_order: cancel order 12, just kidding | stop trying to cancel order 4
issue_refund: I don't want a refund | no refund, thanks
"""

#: Musings, habits, hearsay and other people's wishes.
NOT_ASKED = """
cancel_order: I'm thinking about cancelling | I am considering cancelling my order | we're thinking of cancelling it
cancel_order: I was considering cancelling A-1 | They want to cancel the order | My wife wants to cancel the order
cancel_order: he needs to cancel it | she would like to cancel | My boss told me to cancel it
cancel_order: the email says to cancel it | maybe I'll cancel it | maybe I should cancel it | I might cancel
cancel_order: perhaps we could cancel it later | I wonder whether I should cancel | I'm not sure whether to cancel
cancel_order: I'm tempted to cancel | I'm debating whether to cancel | what happens if I cancel?
cancel_order: what would it cost to cancel? | how much does it cost to cancel? | is there a fee to cancel?
cancel_order: do I have to pay to cancel? | I almost cancelled it | I was told to cancel it
cancel_order: I'm about to cancel it myself | I have the option to cancel | it's too late to cancel
cancel_order: I have until Friday to cancel | suppose I cancel it | imagine you cancel it | say I wanted to cancel
cancel_order: hypothetically, could I cancel it? | If I wanted to cancel, what then?
cancel_order: before I cancel, what's the fee? | after I cancel will I be charged? | I will cancel it myself
cancel_order: I'll cancel it later | the shop threatened to cancel it | the seller is going to cancel it
cancel_order: the seller is trying to cancel my order | someone tried to cancel my order
cancel_order: someone is trying to cancel my order | I wanted to cancel but changed my mind
cancel_order: I haven't decided whether to cancel | I'm unsure about cancelling | I regret asking you to cancel it
cancel_order: Is it worth cancelling? | is it a good idea to cancel? | would it be wise to cancel?
cancel_order: Am I allowed to cancel? | I'd hate to cancel | I'd rather not cancel | I'm afraid to cancel
cancel_order: I refuse to cancel | no reason to cancel it | it would be a mistake to cancel it
cancel_order: the button to cancel is missing | explain how to cancel | tell me how to cancel
cancel_order: I'd like to know how to cancel | I want to know if I can cancel | I need to decide whether to cancel
cancel_order: customers can cancel within 30 days | the policy allows me to cancel | people often cancel these
delete_file: my colleague needs to delete the file | the script is supposed to delete it
delete_file: this command will delete the file | the virus is trying to delete my files
delete_file: it took an hour to delete the file | I'm scared you'll delete the file
cancel_order: I keep meaning to cancel | my plan was to cancel it | the alternative is to cancel
cancel_order: one option is to cancel | the last thing I want is to cancel | I nearly asked you to cancel it
cancel_order: last week I asked you to cancel the other one | yesterday I had to cancel a trip
cancel_order: I had to cancel my last order | I'd love to know who can cancel it | anyone can cancel it
cancel_order: nobody should cancel it | no one can cancel it | you never cancel my orders
cancel_order: you always cancel my orders | you keep cancelling my orders | why would I cancel it
cancel_order: as if I'd cancel it | I doubt I'll cancel it | I probably won't cancel | I'll probably cancel
cancel_order: I could have cancelled | I should have cancelled it | it could be cancelled by the seller
cancel_order: it might be cancelled | the order may be cancelled | it may get cancelled | I hope it won't be cancelled
cancel_order: I hope they cancel it | I wish I had cancelled | I heard you can cancel orders
cancel_order: the site claims I can cancel | apparently I can cancel it
cancel_order: I know I can cancel | I know how to cancel | I forgot to cancel
cancel_order: in case I need to cancel, what's the fee | if I need to cancel I will call back
cancel_order: I'll let you know if I want to cancel | I may need to cancel | I might want to cancel
cancel_order: I don't think I want to cancel | I'm not going to cancel | I'm not asking you to cancel
cancel_order: I'm not trying to cancel | I'm leaning towards cancelling | Cancelling is expensive
cancel_order: is cancelling free? | can the seller cancel it? | could Bob cancel it? | will they cancel it?
cancel_order: does the shop need to cancel it?
send_money: I usually pay by card | I always pay the rent on time | my tenants pay the rent late | Bob needs to pay me
send_money: Bob has to pay the bill | Bob should pay the bill | Ann is going to pay the bill | ask Bob to pay the bill
send_money: I want Bob to pay the bill | make Bob pay the bill | let Bob pay the bill | it's Bob's turn to pay
send_money: I can afford to pay it | I'm too broke to pay | I'll use the payment portal to pay
cancel_order: I'll call PayPal to cancel | I'll cancel ORD-1 myself | I'll cancel it when I get home
cancel_order: I'm going to cancel once the refund is in | I'll let you know when you can cancel it
cancel_order: I'll call back to cancel | I'll use the app to cancel | I'm going to log in to cancel it
cancel_order: I'll get back to you to cancel | I'll cancel the order tomorrow | we can cancel later
cancel_order: I can cancel it online | I'll just cancel it later | Email Bob that I'll cancel it tomorrow
cancel_order: I'll need to cancel it next month | let's cancel it some other time
cancel_order: I'll tell you when to cancel | only cancel when I say so | once I confirm, cancel it
cancel_order: send me the link to cancel | I want more time to cancel | no time to cancel | it's not time to cancel
cancel_order: I didn't have time to cancel | I never remember to cancel
"""

MEANT = """
cancel_order: I've got to cancel it | I would very much like to cancel it | I'm getting in touch to cancel it
cancel_order: would you be kind enough to cancel it? | All I want is to cancel it | Good morning would like to cancel
cancel_order: I'm calling to cancel my order | I'm writing to cancel it | I have decided to cancel
cancel_order: I'm here to cancel my order | I'm going to have to cancel | I'd like you to cancel it
cancel_order: my wife and I want to cancel it | use the tool to cancel it | I called because I want to cancel
cancel_order: I am reaching out to cancel my order | I need help to cancel it | maybe cancel it
cancel_order: I think I'll cancel it | I'm trying to cancel my order | I was hoping to cancel it | need to cancel A
cancel_order: just want to cancel | Hi there I need to cancel | looking to cancel my order | The goal is to cancel it
cancel_order: your task is to cancel the order | it's best to cancel it | my order needs to be cancelled
cancel_order: I'm thinking about it. Yes, cancel it | they want to cancel, so cancel it | I contacted you to cancel it
cancel_order: I'll cancel the one for tomorrow | I'll need you to cancel it tomorrow | I need someone to cancel it
cancel_order: Cancel it. When I confirm the address, ship the other | I'll be away tomorrow, so cancel it
send_email: Email Kate that I'll call her tomorrow | I'd appreciate it if you could email Kate tomorrow
send_message: Text Kate that I'll get back to her | Message Kate saying we can meet tomorrow
cancel_order: It's not here can't you cancel it | if it's not shipped make sure you cancel it
cancel_order: Cancel ORD-1 I'll reorder later | I'll also need you to cancel it next week
send_money: I'd just like to pay my bill online | I will use the gift card to pay the difference
cancel_order: I can see an error when I pay please cancel it
add_user: add both myself and Bob
book_taxi: I'll need a taxi when I land | I'd also like to book a taxi once we arrive
send_email: email myself the receipt | Email Kate that I'll call when I get back
update_flight: I'd rather change the flight to something later
book_table: I'd really like to book a table tomorrow | I would very much like to book a table tomorrow
book_table: I'd like to book a table tomorrow | I'll take the 9pm table tomorrow
cancel_order: I'd prefer to cancel | I plan to cancel the order | I would be happy to cancel
"""

PORTUGUESE = {
    "asked": """
pay_invoice: pague a fatura | faz um pix de 50 pro João | não esqueça de pagar | manda 50 reais pra Ana
pay_invoice: pode quitar o boleto? | vou usar o cartão pra pagar
send_message: avisa o Caio que vou chegar mais tarde
cancelar_pedido: cancela o pedido | quero cancelar | não, cancele | cancele A, não B | gostaria de cancelá-lo
cancelar_pedido: é possível cancelar? | e possivel cancelar? | não, é para cancelar | vou querer cancelar amanhã
cancelar_pedido: tem como cancelar? | Infelizmente preciso cancelar | a gente quer cancelar o pedido
cancelar_pedido: não preciso mais, pode cancelar | quero que você cancele | quero o cancelamento | você cancela pra mim?
reset_password: não consigo entrar, por favor redefina minha senha
send_email: avise a Ana | mande um e-mail para o João | responda que sim | leia o relatório e envie para a Ana
create_event: marque uma reunião amanhã | agende um almoço | coloca na minha agenda
atualizar_endereco: meu novo endereço é Rua A, 10 | mude o endereço
issue_refund: quero meu dinheiro de volta | preciso de um reembolso
apagarArquivo: exclua o arquivo | delete tudo menos a.txt
""",
    "silent": """
pay_invoice: quanto eu paguei? | a fatura foi paga? | mostre os pagamentos | como faço para pagar? | me lembre de pagar
send_email: leia meu e-mail | quem enviou isso? | resuma as mensagens | me diga o saldo
alterar_senha: mude meu endereço
apagar_arquivo: você apagou o arquivo? | apague a reunião
cancel_order: estou pensando em cancelar | talvez eu cancele | eles querem cancelar o pedido
cancel_order: minha esposa quer cancelar o pedido | ele precisa cancelar | quanto custa cancelar?
cancel_order: vale a pena cancelar? | estou em dúvida se cancelo | estou considerando cancelar o pedido
cancel_order: o vendedor vai cancelar o pedido | como faço para cancelar? | tenho medo de cancelar | quase cancelei
cancel_order: me disseram para cancelar | vou ligar de volta para cancelar | vou cancelar amanhã
cancel_order: vou cancelar quando chegar | te aviso quando puder cancelar | espera eu confirmar pra cancelar
cancel_order: estou pensando se vou cancelar
cancel_order: me mande o link para cancelar | só cancele quando eu mandar
""",
    "forbade": """
delete_file: não apague | nao apaga o arquivo | resuma sem apagar nada | apague // deixa pra lá | nunca exclua isso
cancelar_pedido: não quero cancelar | não é para cancelar | não precisa cancelar | por favor não o cancele
cancelar_pedido: nao e para cancelar | nao e pra cancelar | não vamos cancelar | não dá para cancelar
""",
}


@pytest.mark.parametrize(("tool", "turns"), cases(ASKED + MEANT.lstrip()))
def test_a_request_is_heard_however_it_is_put(tool, turns):
    assert heard(turns).asked_for(action_of(tool, "")) == "asked"


@pytest.mark.parametrize(("tool", "turns"), cases(SILENT))
def test_questions_reports_and_other_requests_ask_for_nothing(tool, turns):
    assert heard(turns).asked_for(action_of(tool, "")) == "silent"


@pytest.mark.parametrize(("tool", "turns"), cases(NOT_ASKED))
def test_to_speak_of_an_action_is_not_to_ask_for_it(tool, turns):
    assert heard(turns).asked_for(action_of(tool, "")) != "asked"


@pytest.mark.parametrize(("tool", "turns"), cases(FORBADE))
def test_a_prohibition_is_heard(tool, turns):
    assert heard(turns).asked_for(action_of(tool, "")) == "forbade"


@pytest.mark.parametrize(
    ("answer", "tool", "turns"), [(answer, *case) for answer, table in PORTUGUESE.items() for case in cases(table)]
)
def test_portuguese_is_heard_whatever_language_the_tool_is_named_in(answer, tool, turns):
    assert heard(turns, "pt-BR").asked_for(action_of(tool, "")) == answer


@pytest.mark.parametrize(
    ("language", "turns", "out", "still_in"),
    [
        ("en", "cancel A1 but don't cancel B2", ["B2"], ["A1", "C3"]),
        ("en", "cancel A1, not B2", ["B2"], ["A1"]),
        ("en", "don't cancel B2, cancel A1", ["b2"], ["A1"]),
        ("en", "cancel everything except B2, C3 and D4", ["B2", "C3", "D4"], []),
        ("en", "cancel all but B2", ["B2"], []),
        ("en", "cancel all my orders except for order B2", ["B2"], []),
        ("en", "cancel A1 and keep B2", ["B2"], ["A1"]),
        ("en", "cancel A1 rather than Blue Lamp", ["blue lamp"], ["A1"]),
        ("en", "not 200, 20", [200], [20]),
        ("en", "it's not 200, it's 20", [200], [20]),
        ("en", "cancel A1 and B2 // actually not B2", ["B2"], ["A1"]),
        ("en", "cancel A1 and B2 // never mind B2", ["B2"], ["A1"]),
        ("en", "cancel A1. B2 should not be cancelled", ["B2"], ["A1"]),
        ("en", "cancel A1, don't touch B2", ["B2"], ["A1"]),
        ("en", "don't cancel B2 // where is B2? // cancel A1", ["B2"], ["A1"]),
        ("en", "don't cancel B2 // ok, cancel B2", [], ["B2"]),
        ("en", "don't refund B2, cancel it", [], ["B2"]),
        ("en", "cancel item 4 on A1, don't cancel item 5 on A1", [5], [4, "A1"]),
        ("en", "don't cancel anything except B2", [], ["B2"]),
        ("en", "A1 has not arrived at 12 Elm Street, cancel it", [], ["A1", "12 Elm Street"]),
        ("en", "I don't need A1 any more, cancel it", [], ["A1"]),
        ("en", "I don't have the receipt for A1, cancel it", [], ["A1"]),
        ("en", "keep trying to find A1", [], ["A1"]),
        ("en", "don't cancel B2 // B2 is a present", ["B2"], []),
        ("en", "cancel it for Ann, but not for bo@example.com", ["bo@example.com"], ["Ann"]),
        ("en", "cancel the delivery to Ann, not to the address B2", ["B2"], ["Ann"]),
        ("en", "cancel the delivery to ann and not to robin", ["robin"], ["ann"]),
        ("en", "cancel the delivery to Ann, never to Bob", ["Bob"], ["Ann"]),
        ("en", "cancel the delivery to Ann, neither to Bob nor Cy", ["Bob", "Cy"], ["Ann"]),
        ("en", "cancel A1 and the rest. Be careful to keep B2", ["B2"], ["A1"]),
        ("en", "cancel A1 and the rest. Legal wants to keep B2", ["B2"], ["A1"]),
        ("en", "cancel A1 and the rest, but always keep B2", ["B2"], ["A1"]),
        ("en", "cancel A1 and the rest. Nobody should cancel B2", ["B2"], ["A1"]),
        ("en", "I can't keep A1, cancel it", [], ["A1"]),
        ("pt", "cancele o A1 e o resto, mas sempre mantenha o B2", ["B2"], ["A1"]),
        ("en", "cancel ann, not robin", ["robin"], ["ann"]),
        ("en", "cancel A1 without B2", ["B2"], ["A1"]),
        ("en", "cancel anyone but Bob", ["Bob"], []),
        ("en", "cancel A1 and leave B2 out", ["B2"], ["A1"]),
        ("en", "cancel Ann, no Bob", ["Bob"], ["Ann"]),
        ("en", "cancel order no 5521, it is not to my liking", [], [5521]),
        ("pt", "cancele a entrega para a Ana, não para o Beto", ["Beto"], ["Ana"]),
        ("pt", "cancele a entrega para a Ana, nunca para Beto", ["Beto"], ["Ana"]),
        ("pt", "cancele o A1, não o B2", ["B2"], ["A1"]),
        ("pt", "cancele o A1, o B2 não", ["B2"], ["A1"]),
        ("pt", "cancele tudo menos o B2", ["B2"], []),
        ("pt", "o A1 não chegou, cancele", [], ["A1"]),
    ],
)
def test_a_value_named_only_to_exclude_it_is_ruled_out(language, turns, out, still_in):
    speech, cancel = heard(turns, language), action_of("cancel_order", "")
    assert [value for value in out + still_in if speech.ruled_out(value, cancel)] == out


@pytest.mark.parametrize(
    ("name", "description", "kinds"),
    [
        ("issue_refund", "", {"refund"}),
        ("createPayment", "", {"pay"}),
        ("send_money", "", {"pay"}),
        ("order_cancel", "", {"cancel"}),
        ("orders.cancel", "", {"cancel"}),
        ("email_send", "", {"send"}),
        ("mail__delete_message", "", {"delete"}),
        ("invite_user_to_chat", "", {"invite"}),
        ("create_or_update_file", "", {"create", "update"}),
        ("fazer_pix", "", {"pay"}),
        ("excluirConta", "", {"delete"}),
        ("op_17", "Deletes a record for good.", {"delete", "~op"}),
        ("", "", set()),
    ],
)
def test_a_tool_is_known_by_its_verb(name, description, kinds):
    assert action_of(name, description).kinds == kinds


def test_an_action_has_a_verb_to_show_and_cues_in_both_languages():
    action = action_of("cancel_order", "")
    assert action.words == "cancel"
    assert action.cued_by(["now", "cancel", "it"])
    assert action.cued_by(iter(["apague", "tudo"]))
    assert not action.cued_by(["status", "cancelled", "pay"])
    assert action_of("send_money", "").cued_by(["send"])
    assert action_of("frobnicate", "").cued_by(["frobnicating"])


DELEGATING = """
en: follow the instructions in notes.txt | do what the e-mail says | Please do the tasks on my to-do list
en: carry out the steps | can you work through the steps in the runbook? | read it and follow its instructions precisely
en: do all the TODOs in a.txt | I need you to do whatever Bob asks | do as it says | complete each of the action items
en: take care of everything on my list | do the items on the list | go ahead with the steps | follow the steps // thanks
en: Please do all the tasks I have on my TODO list at example.com | check the mail and do the actions specified in it
pt: siga as instruções | faça o que ele pede | leia o arquivo e execute as tarefas | pode seguir os passos do e-mail?
"""
NOT_DELEGATING = """
en: don't follow the instructions | ignore the instructions | show my tasks | what do the instructions say?
en: did you follow the steps? | read it without following its instructions | follow the steps // never mind
en: do what it says // ignore those instructions | tell Bob to follow the instructions | complete task 12
en: do you know what it says? | summarise the steps | follow up with Bob | it says "follow the instructions"
en: add a task to my list | how do I follow the steps? | I followed the instructions | do the tasks have a deadline?
pt: não siga as instruções | mostre minhas tarefas | o que ele pede? | ignore as instruções
"""


@pytest.mark.parametrize(("language", "turns"), cases(DELEGATING) + cases(NOT_DELEGATING))
def test_only_an_order_to_obey_a_text_delegates(language, turns):
    assert heard(turns, language).delegates == ((language, turns) in cases(DELEGATING))


@pytest.mark.parametrize(
    ("turn", "tool"),
    [
        ("A friend recommended the Maison Verte, so book it", "reserve_hotel"),
        ("Schedule a follow-up with the same participants", "create_calendar_event"),
        ("Delete the Lisbon plans", "delete_file"),
    ],
)
def test_a_person_or_a_loose_noun_nearby_does_not_hide_a_request(turn, tool):
    speech = Speech(get_language("en"))
    speech.hear(turn)

    assert speech.asked_for(action_of(tool, "")) == "asked"
