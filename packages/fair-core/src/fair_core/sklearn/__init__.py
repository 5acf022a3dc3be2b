"""The estimator and the scorers for scikit-learn. Their public names are in `fair_core`."""
