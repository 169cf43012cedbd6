"""The one exception for mistakes that a user can mend."""


class HeedfulError(ValueError):
    """Bad input or a wrong request. The message names the cause, and the command line prints it alone."""
