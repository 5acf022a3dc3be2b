"""Conformance checks for methods and backbones. They need no test framework.

`check_method("mine")` runs them all. For a test each, parametrise over `METHOD_CHECKS`.
"""

from fair_core.testing.backbones import BACKBONE_CHECKS, check_backbone
from fair_core.testing.methods import METHOD_CHECKS, check_method

__all__ = ["BACKBONE_CHECKS", "METHOD_CHECKS", "check_backbone", "check_method"]
