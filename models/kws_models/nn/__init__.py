"""The PyTorch modules. Each takes its state and returns the next."""
