"""Agents on LangGraph that prove their work and survive being killed."""
