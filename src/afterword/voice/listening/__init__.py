"""Listening tests: by people, blind, and by a recognizer."""
