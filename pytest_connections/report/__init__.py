"""A run as terminal text, Markdown, HTML or MLflow records."""
