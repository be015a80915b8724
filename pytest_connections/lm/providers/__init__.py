"""Models and their providers: names, routes, prices, and what their errors mean."""
