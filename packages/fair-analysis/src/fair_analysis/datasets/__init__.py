"""The benchmark datasets that `--data NAME` stands for. Each is downloaded once, checked and cached."""
