"""Everything that reads SQL text, without I/O. Only `parsing` and the modules of `fusion` load sqlglot."""
