"""MIPROv2, and programs as files."""
