"""The error for input that cannot be analysed."""


class Refusal(Exception):
    """The input cannot be analysed. The message is one sentence that names the cause, and no patient."""
