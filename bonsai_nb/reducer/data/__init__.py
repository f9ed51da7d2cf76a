"""Reduces a file of data: its rows, columns, elements or lines, and then its values."""
