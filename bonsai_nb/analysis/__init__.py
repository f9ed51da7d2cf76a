"""Reading code without running it: syntax, similarity, metrics."""
