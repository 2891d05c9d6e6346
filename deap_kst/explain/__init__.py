"""Metamodels of black boxes, and local and global explanations of a fitted formula."""
