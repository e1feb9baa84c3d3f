"""The `glinfer` command. Each command has a module with `add_options`, `execute` and `show`."""
