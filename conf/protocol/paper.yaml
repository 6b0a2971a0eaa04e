validation_ratio: 0.1  # held out before any row is labelled
