"""Fine-tuning a network for a few phrases, from their text and a corpus of other speech."""
