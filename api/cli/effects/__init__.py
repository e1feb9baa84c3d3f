"""What `glinfer run` does to each frame: a task, the values of a model, a pipeline or a plan."""
