"""Tests that must fail, then code until they pass, then a review. `build` and `solve` share it."""
