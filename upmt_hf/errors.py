"""The errors that a user can cause. Each message is one line that names the cause."""


class UPMTError(ValueError):
    """Base class of every error that the package raises on purpose."""


class SongError(UPMTError):
    """A song cannot be read, or holds no tune."""


class OptionError(UPMTError):
    """An option is out of range or contradicts another."""


class ProfileError(UPMTError):
    """A profile cannot be loaded, saved or pushed."""


class ModelError(UPMTError):
    """A base model cannot be loaded."""


def cause_of(error: OSError) -> str:
    """The system's reason, to follow a file's name in a message."""
    return (error.strerror or str(error)).lower()
