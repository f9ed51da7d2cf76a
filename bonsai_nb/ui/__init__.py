"""The widget, the magic and the command line: thin layers on a session."""
