"""Layers, losses and LightningModules: tensors in, tensors out."""
