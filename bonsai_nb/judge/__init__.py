"""Every verdict, and the ranking."""
