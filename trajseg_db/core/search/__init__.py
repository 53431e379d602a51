"""The costs and searches that the paper's methods are built from."""
