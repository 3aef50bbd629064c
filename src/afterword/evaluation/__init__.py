"""Several recognizers over several test sets and conditions, with one set of settings."""
