"""Reading source code: the only importer of tree-sitter and lizard."""
