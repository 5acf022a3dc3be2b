"""The plots for a paper, as wide as a page's text. They leave pyplot's state alone."""
