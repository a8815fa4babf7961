"""Live listening: a microphone, a detector and the audio around its events."""
