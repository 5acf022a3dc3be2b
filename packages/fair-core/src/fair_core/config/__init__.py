"""A run's settings: read from YAML and arguments, then checked as a whole before any data is read."""
