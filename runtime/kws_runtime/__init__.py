"""Everything that listening needs: audio in, pronunciation, the stepped graph and events out."""
