"""Keywords: from what users give to the tables that a model reads."""
