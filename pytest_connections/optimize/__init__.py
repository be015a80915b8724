"""Compiling a program: the split, MIPROv2 and the race. Importing this file does not import DSPy."""

OPTIMIZERS = ("mipro", "race", "gepa")
DEFAULT_OPTIMIZER = "mipro"
