"""How good a typed phrase is, before anyone has recorded it."""
