"""The nouns that everything else shares: snapshots, results, verdicts, the tree, the record."""
