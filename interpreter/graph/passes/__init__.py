"""Rewrites from Graph to Graph. None changes the graph that it is given."""
