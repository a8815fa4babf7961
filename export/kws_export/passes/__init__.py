"""Edits to a graph, each of which takes it one step towards a target."""
