"""The moves that propose changes: a model's activities, and the search for small edits."""
