"""Views, labels, splits and scaling, and the files that they come from."""
