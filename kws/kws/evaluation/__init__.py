"""Measuring misses against false alarms on folders of recordings."""
