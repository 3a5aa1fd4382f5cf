"""Pins, release lists and interpreters. The only place that asks an index."""
