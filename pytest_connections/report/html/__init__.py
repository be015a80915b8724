"""A run as one HTML file that needs no network."""

from pytest_connections.report.html.page import render

__all__ = ["render"]
