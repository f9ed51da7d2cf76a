"""Input past these sizes is refused. docs/configuration.md lists them for users."""

MB = 1024 * 1024

FILE_BYTES = 5 * MB  # a larger file is a read-only reference
PROJECT_FILES = 100_000
PROJECT_BYTES = 1024 * MB
RECORD_BYTES = 256 * MB
REPLY_CHARACTERS = 2_000_000
INSTRUCTIONS_BYTES = 100_000
PASTED_CHARACTERS = 1_000_000  # of code, or of a check
ISSUE_CHARACTERS = 1_000_000
BRANCHES = 64
NODES = 50_000
DEPTH = 500
