"""What fits glinfer into programs that were written for LiteRT: a delegate for it, and its LiteRT 2 interface."""
