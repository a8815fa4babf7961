"""Rebuilds the bundled lexicon and letter-to-sound model from CMUdict: `python -m kws_models.g2p`."""
