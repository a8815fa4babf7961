"""From a few recordings of a phrase to an enrolled keyword."""
