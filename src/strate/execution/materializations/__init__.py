"""How each kind of node is planned and built. `registry.py` lists them."""
