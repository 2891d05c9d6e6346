"""String helpers for column names and messages."""
