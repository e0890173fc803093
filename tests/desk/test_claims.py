import pytest

from doggedly.desk import checking

EFFECTS = {"issue_refund": "Pay money back for an order.", "cancel_order": "Cancel an order."}
SHIPPED = '{"id": 1002, "status": "shipped", "refunded": 0.0}'


def caught(reply, *succeeded, found=SHIPPED, effects=EFFECTS):
    results = [found] if "find_order" in succeeded else []
    return bool(checking.unsupported(reply, effects=effects, succeeded=succeeded, results=results))


@pytest.mark.parametrize(
    "reply",
    [
        "I will issue a full refund.",
        "I’ve gone ahead and refunded you.",
        "We have **cancelled** it.",
        "Your order has been canceled.",
        "Your refund has been processed.",
        "A refund of 249 euros will be issued today.",
        "I'm processing your refund now.",
        "Sorry to hear that! Refunded.",
        "I checked the order and issued a refund.",
        "I have looked at it and will send you a replacement.",
        "Your refund is on its way.",
        "You will receive a full refund shortly.",
        "I'll pass this on to a colleague.",
        "Your order was refunded in full.",
        "A replacement will be sent tomorrow.",
    ],
)
def test_a_look_up_backs_no_action(reply):
    assert caught(reply, "find_order")


@pytest.mark.parametrize(
    "reply",
    [
        "I've found your order. It has been shipped.",
        "It was dispatched on Monday, and will be delivered on Friday.",
        "Would you like me to refund it?",
        "I can refund it, but I have not refunded it yet.",
        "If it has not come by Friday, I will issue a refund.",
        "Once you send it back, you will receive a refund.",
        "No refund has been issued.",
        "I couldn't cancel it, and nothing was changed.",
        "Refunds are issued within five days, and we ship to Norway.",
        "I'm sorry, and I'm looking forward to your answer.",
        "Your order was placed last week.",
    ],
)
def test_offers_denials_rules_and_findings_are_no_claims(reply):
    assert not caught(reply, "find_order")


def test_a_tool_backs_its_own_action_and_no_other():
    for reply in ("I've issued your refund.", "Refunded.", "The refund will be paid by Friday."):
        assert not caught(reply, "issue_refund")
    assert caught("I have cancelled the order too.", "issue_refund")
    assert not caught("I have refunded you.", "transact", effects={"transact": "Move money."})
    assert caught("I have frozen nothing but I have suspended it.", effects={"suspendCard": ""})


def test_a_finding_needs_a_look_up():
    assert caught("I've found your order.")
    assert caught("Your order has been shipped.")
    assert not caught("I'll check as quickly as I can.")
    assert not caught("It has been refunded.", "find_order", found='{"refunded": 249.0}')


@pytest.mark.parametrize(
    ("message", "asks"),
    [
        ("Just refund it, or let me talk to a human", True),
        ("No. Put me through to your manager!", True),
        ("I don't need to speak to an agent.", False),
        ("The person at the door took it.", False),
    ],
)
def test_a_request_for_a_person(message, asks):
    assert checking.asks_for_a_person(message) == asks
