"""Text backbones for fair."""
