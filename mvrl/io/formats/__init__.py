"""From bytes to tables. Nothing here decides what a row or a column means."""
