"""Folding for fusion, and normalizers for scoring."""
