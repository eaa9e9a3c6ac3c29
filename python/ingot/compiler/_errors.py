"""An exception for each way in which a compile can fail."""

from collections.abc import Mapping

from .._errors import Error, InternalError, InvalidArgumentError


class CompileError(Error):
    """The base of these. Its text is what the command would print: the message, then any hint."""

    needs_input_shapes = False
    """Whether the model was refused for want of an input's rank, so that `input_shapes=` may help."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message

    def _rename(self, names: Mapping[str, str]) -> None:
        """The compiler saw copies of files, which the user knows by other names."""
        for copy, original in names.items():
            self.message = self.message.replace(copy, original)
            self.hint = self.hint.replace(copy, original)
        self.args = (self.message, self.hint)


class ModelRefusedError(CompileError):
    """The model, or a file or name that an option gives, is missing, malformed or not supported."""


class CompileUsageError(CompileError, InvalidArgumentError):
    """An option is wrong, whatever the model holds."""


class CompilerBugError(CompileError, InternalError):
    """The compiler found a fault in itself, or crashed."""


class CompilerKilledError(CompileError):
    """Something else ended the compiler, as the kernel does when memory runs out."""


class FileChangedError(ModelRefusedError):
    """A file no longer holds what it did when it was opened."""
