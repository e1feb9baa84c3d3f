"""Picture files and the names of media, for the command line and for `glinfer.video`. None of it needs PyAV."""
