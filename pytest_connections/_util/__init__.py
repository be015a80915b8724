"""Plumbing that knows nothing of evals: errors, options, hashing, atomic writes and threads."""
