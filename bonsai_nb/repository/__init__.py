"""Repositories: GitHub, and a session for an issue."""
