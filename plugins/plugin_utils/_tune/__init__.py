"""Tuning, on the controller: try NCCL settings against the unchanged ones, and recommend only on evidence."""
