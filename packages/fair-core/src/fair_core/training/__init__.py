"""From prepared vectors to a selected model: the loop, the post-processing stages and their records."""
