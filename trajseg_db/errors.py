"""The errors that users are meant to read. Each message names the cause and, where there is one, the fix."""


class TrajsegError(Exception):
    """Base of every error that trajseg raises on purpose."""


class InputError(TrajsegError):
    """A file, option or name that cannot be used as given."""


class DatabaseError(TrajsegError):
    """The database cannot be reached, or is not one that this version can use."""
