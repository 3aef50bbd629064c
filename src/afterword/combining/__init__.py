"""One transcript from several systems, by a vote on each word."""
