"""Models and their providers: names, settings, routes, prices, and what replies and errors mean."""
