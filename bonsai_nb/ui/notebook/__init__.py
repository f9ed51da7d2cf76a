"""The widget, the forms and the magic."""
