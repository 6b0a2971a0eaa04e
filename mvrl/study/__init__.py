"""One data set, from its labels to a model and a verdict on it."""
