"""Image and audio backbones for fair."""
