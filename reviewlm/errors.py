"""The exceptions that users are meant to see."""


class InputError(ValueError):
    """A wrong call or a bad file. Its message is one line that names the cause and the remedy."""


class NotebookError(RuntimeError):
    """A notebook of the report failed for a reason that nobody foresaw."""
