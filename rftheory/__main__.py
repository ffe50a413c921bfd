"""Start the `rftheory` command, so that Ctrl-C at any moment ends it with one line."""

import gc
import logging
import os
import signal
import sys
import threading

_INTERRUPTED, _SECONDS_TO_TIDY = 130, 20
_NEVER_ON_A_GPU = ("risk", "derive", "mixture", "abc", "pools", "report")


def _say_interrupted() -> None:
    kept = "; finished units are kept, and the same command resumes" * (sys.argv[1:2] == ["run"])
    os.write(2, f"interrupted{kept}\n".encode())


def _stop_at_once(*_: object) -> None:
    _say_interrupted()
    os._exit(_INTERRUPTED)


def run() -> None:
    # Libraries turn a KeyboardInterrupt during their import into other errors, or swallow it.
    is_listening = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
    if is_listening:
        signal.signal(signal.SIGINT, _stop_at_once)
    if sys.argv[1:2] and sys.argv[1] in _NEVER_ON_A_GPU:
        os.environ.setdefault("JAX_PLATFORMS", "cpu")
    from rftheory.cli import COMMANDS, cache, load, main

    if not COMMANDS.keys().isdisjoint(sys.argv[1:2]):
        cache.switch_on()
    # What the imports make lives to the end, so the collector need never look at it.
    gc.disable()
    load(sys.argv[1:])
    gc.freeze()
    gc.enable()

    overdue = threading.Timer(_SECONDS_TO_TIDY, _stop_at_once)
    overdue.daemon = True

    def stop_tidily(*_: object) -> None:
        signal.signal(signal.SIGINT, _stop_at_once)
        logging.disable()
        sys.unraisablehook = lambda _: None
        overdue.start()
        raise KeyboardInterrupt

    if is_listening:
        signal.signal(signal.SIGINT, stop_tidily)
    try:
        main()
    finally:
        # Collecting at the exit would take about a second.
        gc.freeze()
        if overdue.is_alive():
            _say_interrupted()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    run()
