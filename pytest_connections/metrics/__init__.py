"""What a metric may return, and the metrics that come ready."""
