"""What is worth telling about a file, but does not stop the work."""

import logging

#: With no handler, Python prints its warnings to standard error. The command line adds one.
LOGGER = logging.getLogger("glinfer.media")
note = LOGGER.warning
