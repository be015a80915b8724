"""Replies through a provider's batch API."""
