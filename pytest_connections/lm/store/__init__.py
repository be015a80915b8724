"""Paid replies on disk, and which of them a run may reuse."""
