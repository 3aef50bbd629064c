"""Samples from any container."""
