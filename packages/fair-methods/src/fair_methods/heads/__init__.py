"""Heads that are fitted without gradients."""
