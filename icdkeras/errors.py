"""The one exception that means "you can fix this"."""


class InputError(ValueError):
    """A fault in a file, flag or setting. The command prints it and exits with status 2.

    A message gives the rule, what was received, the file and line, and the fix. It never quotes
    a note.
    """
