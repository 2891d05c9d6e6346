"""Feature rankings from `vtf` and its peers, compared by removing features and retraining."""
