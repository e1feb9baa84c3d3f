"""Python functions over arrays, traced into the interpreter's ops and run as one plan."""
