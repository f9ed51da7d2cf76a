"""The agent: a model that works on a copy of the project, one tool call at a time."""
