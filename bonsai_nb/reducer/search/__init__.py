"""Finds the smallest draft that still fails in the same way."""
