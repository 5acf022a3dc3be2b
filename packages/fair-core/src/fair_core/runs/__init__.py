"""A finished run: its figures, its history, its model, and the folder that stores them."""
