"""From a PyTorch network to a model file. Only this part of export needs torch."""
