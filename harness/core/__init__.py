"""Frozen values, conditions, the rules of a verdict, and errors. Nothing here touches the machine."""
