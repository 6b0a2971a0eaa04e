"""The deep methods, each with its LightningModule."""
