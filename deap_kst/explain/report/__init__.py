"""One HTML page about a fitted model, which needs no network and no scripts."""
