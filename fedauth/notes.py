"""The library's notes and warnings, which it logs and never prints."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def notes_to(tell: Callable[[int, str], object], level: int = logging.INFO) -> Iterator[None]:
    """Pass on the level and the text of each note."""

    class Notes(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tell(record.levelno, self.format(record))

    logger, handler = logging.getLogger("fedauth"), Notes()
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
