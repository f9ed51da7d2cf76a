"""The verbs that users call, and the node handle that they get back."""
