"""Finds the commit or release at which a check began to fail, and the lines that did it."""
