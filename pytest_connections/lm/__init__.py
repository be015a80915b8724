"""The one path to a model: stored replies, the limiter, retries and the meter."""
