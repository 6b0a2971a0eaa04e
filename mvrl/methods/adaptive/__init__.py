"""The default methods, with labels and without."""
