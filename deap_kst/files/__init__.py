"""The versioned JSON format of models and checkpoints. Reading it needs no search code."""
