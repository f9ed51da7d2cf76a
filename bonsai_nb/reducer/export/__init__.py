"""Turns the best draft into a reproduction that others can run."""
