"""One estimator a file, and the base classes that they share."""
