"""Microbatch models. `build.py` gives the order of the work."""
