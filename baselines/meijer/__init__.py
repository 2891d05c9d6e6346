"""The Meijer G-function, and the metamodels built on it."""
