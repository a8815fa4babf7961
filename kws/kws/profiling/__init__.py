"""Measuring what a detector costs on this device."""
