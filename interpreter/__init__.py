"""Reads models and runs them with NumPy, handing what it can to a delegate. Works with no GL."""
