"""The built-in optimizers: `mipro`, and `race` with its `candidates` and `halving`. `workload` forecasts both."""
