"""The compiler from a graph to a plan, and the delegate that runs it."""
