"""Alignment and error counts."""
