"""Verification, on the controller: what to measure, what the figures mean, and the reports."""
