"""Runs a user's program and metric, and logs the model calls that they make.

`runner` runs the program once, which is called a play, and `scoring` calls the metric. When either calls a model,
`attribution` finds the case that the call belongs to, and `call_role` sends it to the gateway and enters it in that
case's `call_log`.
"""
