"""From recordings and their text to memory-mapped features and phone alignments."""
