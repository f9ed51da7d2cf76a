"""Runs inside the sandbox, in the project's interpreter: Python 3.8 or later, with no packages.

It reads a task from a JSON file and appends what happens to a report, one JSON object a line.
"""
