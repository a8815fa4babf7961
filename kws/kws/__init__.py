"""Type a phrase and your device hears it."""
