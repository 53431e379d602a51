"""How far to trust each fix and step. Every verdict is a function of the nearby fixes of the same track alone."""
