"""Verification decides what to measure, and judges the results."""
