class InputError(ValueError):
    """The problem cannot be answered as it is stated.

    `key` is the dotted key at fault, such as "rule.learning_rate", or empty.
    """

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class SolverError(RuntimeError):
    """A computation on valid input failed. The message says how far it came and what to change."""


class ResultWarning(UserWarning):
    """A reason to read a result with care: a `code`, such as "unstable", and a `text` with a remedy."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(code, text)
        self.code = code
        self.text = text

    def __str__(self) -> str:
        return f"[{self.code}] {self.text}"


# Tracebacks and pickles then use the public names.
InputError.__module__ = SolverError.__module__ = ResultWarning.__module__ = "sgdcast"
