"""Beam searches and the tuning of their weights."""
