"""The fixer that needs no model."""
