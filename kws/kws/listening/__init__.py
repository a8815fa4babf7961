"""Live listening: a microphone, a detector and the audio around its events."""

# A phrase that the device plays can end this long after its player has returned.
LINGER_SECONDS = 0.4
