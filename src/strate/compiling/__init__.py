"""Turns a node into a CompiledNode. It reaches the warehouse only through a resolver and an introspector."""
