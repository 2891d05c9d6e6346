"""What training and model selection minimise."""
