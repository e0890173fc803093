"""Model providers: one request each. Retries, budgets and the ledger are the gateway's.

A client library is loaded when its provider is first used.
"""
