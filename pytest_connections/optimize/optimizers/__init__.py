"""The built-in optimizers: `mipro`, and `race` with its `survey`, `candidates` and `halving`.

`workload` forecasts both.
"""
