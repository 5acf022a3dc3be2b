"""Debiasing methods for fair."""
