"""Locating a bug, and comparing versions."""
