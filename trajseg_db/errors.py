"""The errors that users are meant to read. Each message names the cause and, where there is one, the fix."""


class TrajsegError(Exception):
    """Base of every error that trajseg raises on purpose."""


class InputError(TrajsegError):
    """A file, option or name that cannot be used as given."""


class DatabaseError(TrajsegError):
    """The database cannot be reached, or is not one that this version can use."""


class InterruptedWork(DatabaseError):
    """The server cancelled the work, went away or refuses this user, so no other part of it would succeed."""


def error_from_server(sqlstate: str | None, message: str, hint: str | None) -> TrajsegError:
    """Our SQL raises in class P0, and PostgreSQL reports bad values in class 22."""
    if sqlstate == "42501" and not hint and message.startswith("permission denied for"):
        message += "."
        hint = "If that is part of trajseg, you need the role trajseg_operator, or trajseg_labeller to label."
    text, state = f"{message} {hint}" if hint else message, sqlstate or "08"
    if state.startswith(("P0", "22")):
        return InputError(text)
    return (
        InterruptedWork(text) if state.startswith(("08", "25", "42501", "53", "57")) else DatabaseError(text)
    )
