"""Running a check on a snapshot: a disposable copy, a sandbox, and per-test results."""
