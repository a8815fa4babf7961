"""Checking an export against the detector."""
