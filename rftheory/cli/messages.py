"""Reword the library's messages for the command line, where keywords are options."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

_KEYWORDS = re.compile(r"\b(target|labels|scale|ignore|encoding|delimiter|decimal|folder)=")


def as_options(message: str) -> str:
    message = re.sub(r"ignore=\[('[^']*'|\"[^\"]*\")\]", r"ignore=\1", message)
    return _KEYWORDS.sub(r"--\1 ", message).replace("max_samples", "--max-samples").strip()


@contextmanager
def spelled_as_options() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(as_options(str(error))) from error
