"""Everything between a program's request and a model's reply.

Start at `gateway`. It answers a request from the `store` if it can, and otherwise hands it to a `sender`, which makes
a single call through the `caller` or puts it in a `batch`. `providers` knows how to reach each model, and what its
replies and errors mean.
"""
