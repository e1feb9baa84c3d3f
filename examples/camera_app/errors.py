"""What the app raises on purpose."""


class AppError(Exception):
    """The user is told, and the app ends."""


class ContextLost(AppError):
    """The GL context is gone, with all that was in it. The app makes another and goes on."""
