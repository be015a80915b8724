"""Carries out a run, for pytest and for `evaluate()` alike. Start reading at session.py.

planning/ turns tasks and options into jobs. The scheduler plays each job into a `Case`, and the collector gathers the
cases into a judged `Run`.
"""
