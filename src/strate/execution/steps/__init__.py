"""Executes a NodePlan, with a module for each step. `execute.py` puts them in order."""
