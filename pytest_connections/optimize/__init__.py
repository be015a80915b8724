"""`--optimize`. Importing this file does not import DSPy.

`split` divides the examples, and a `Recipe` holds them with the models. `optimization` runs each optimizer through
`compile` and picks the best with `choice`. Once the held-out cases are played, `acceptance` settles the snapshot.
"""

OPTIMIZERS = ("mipro", "race", "gepa")
DEFAULT_OPTIMIZER = "mipro"
