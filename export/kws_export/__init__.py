"""From PyTorch modules to one ONNX step, and from that step to each deployment target."""
