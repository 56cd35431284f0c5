"""The LightningModule and all that learns. Tensors are laid out [batch, time, ...]."""
