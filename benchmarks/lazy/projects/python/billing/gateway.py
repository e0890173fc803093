class GatewayTimeout(Exception):
    pass


class CardDeclined(Exception):
    pass


def charge(transport, card, cents):
    """The id of the payment."""
    reply = transport.post("/charges", {"card": card, "amount": cents})
    if reply["status"] == "declined":
        raise CardDeclined(reply["reason"])
    return reply["id"]
