"""Suites that are downloaded from their publishers."""
