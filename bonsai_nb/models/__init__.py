"""Messages in, streamed replies out; and replies turned into changes."""
