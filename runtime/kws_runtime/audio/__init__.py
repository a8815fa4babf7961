"""Audio sources: files, pipes and microphones, each brought to one channel of float32."""
