"""Transcribing any amount of audio: in shards, which are kept as they finish, here or on a cluster."""
