"""Methods that change the sample before training."""
