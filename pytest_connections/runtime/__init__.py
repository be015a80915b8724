"""Runs a user's program and metric, and logs the model calls that they make."""
