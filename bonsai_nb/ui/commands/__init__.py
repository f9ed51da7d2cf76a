"""The commands of `bonsai-nb` and `%bonsai`. Each returns a value, which a front end presents."""
