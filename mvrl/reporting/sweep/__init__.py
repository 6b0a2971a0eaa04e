"""A sweep's tables, plots and report."""
