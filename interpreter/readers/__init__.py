"""Model files to graphs, and what a file says about its inputs and outputs."""
