"""The run file, statistics and gates. Pure functions, with no DSPy and no pytest."""
