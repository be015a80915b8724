"""`--eval-batch`: replies through a provider's batch API, at half price.

`batch_sender` holds requests until every case is waiting. Each model has a `queue`, which submits and collects one
batch at a time, and `sizing` chooses what goes into it.
"""
