"""A run, or a history of runs, as one HTML file that needs no network.

page.py fills the Jinja templates in assets/. The banner, the changes, the plots and the tables are written as HTML.
The cases are written as JSON, from which the scripts in assets/ draw only the rows on show.
"""

from pytest_connections.report.html.page import embedded, pieces, render, render_history

__all__ = ["embedded", "pieces", "render", "render_history"]
