"""Methods that act while the model trains."""
