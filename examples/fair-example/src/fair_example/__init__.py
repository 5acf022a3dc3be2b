"""A method, a metric, a selection rule and a dataset for fair."""
