class CannotRun(Exception):
    """A reason to stop, which the command line prints as it is, with no traceback.

    It is not an ImproperlyConfigured, which Django swallows in order to carry on half set up.
    """
