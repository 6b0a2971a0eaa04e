"""Grades for short answers, suggested from a reference answer and any grades already given."""
