"""Batches, augmentation, losses and the loop behind `kws pretrain`."""
