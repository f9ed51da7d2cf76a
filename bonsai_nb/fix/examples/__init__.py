"""A report's own example as a test: read it, run it once, and assert what the report says of it."""
