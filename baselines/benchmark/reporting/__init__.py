"""Tables, significance tests and plots of recorded runs."""
