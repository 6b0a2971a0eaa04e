"""A study's verdict, tables and plots."""
