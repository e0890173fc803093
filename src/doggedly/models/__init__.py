"""Model providers: one request each. Retries, budgets and the ledger are the gateway's.

Importing this is cheap. A client library is loaded when its provider is first used.
"""

from doggedly.models.discovery import find_model
from doggedly.models.opening import check_name, open_model, wrap_chat_model

__all__ = ["check_name", "find_model", "open_model", "wrap_chat_model"]
