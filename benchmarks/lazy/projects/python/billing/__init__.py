"""Invoices for a subscription service."""
