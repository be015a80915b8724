"""A run, with no pytest: config -> jobs -> plan -> scheduler -> collector -> `Run`. Start at session.py."""
