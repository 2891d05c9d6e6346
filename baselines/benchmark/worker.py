"""A process that runs calls for its parent, so that a crash or a hang fails only one call."""

import multiprocessing
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

import psutil

_START_TIMEOUT = 300.0


class CallFailed(Exception):
    """``status`` is "error" (it raised), "crash" (its process died) or "timeout"."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    """Starts on the first call and keeps running, which keeps imports and compiled code."""

    def __init__(self) -> None:
        self._process: Any = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def call(self, function: Callable[..., Any], *args: Any, timeout: float) -> Any:
        """Return ``function(*args)``, or raise `CallFailed`. ``timeout`` is in seconds."""
        if not self.is_running:
            self._start()
        with suppress(BrokenPipeError):  # `_receive` reports the crash
            self._pipe.send((function, args))
        succeeded, value = self._receive(timeout)
        if not succeeded:
            raise CallFailed("error", value)
        return value

    def stop(self) -> None:
        """Kill the process and its descendants. Another thread may call this."""
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(psutil.NoSuchProcess):
            for descendant in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
        process.kill()
        process.join()
        self._pipe.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_end = context.Pipe()
        process = context.Process(target=_serve_calls, args=(child_end,))
        process.start()
        self._process = process
        child_end.close()
        self._receive(_START_TIMEOUT)

    def _receive(self, timeout: float) -> Any:
        process = self._process
        try:
            if self._pipe.poll(timeout):
                return self._pipe.recv()
        except (EOFError, ConnectionError):
            process.join(1)
            self.stop()
            raise CallFailed("crash", f"the process died with code {process.exitcode}") from None
        self.stop()
        raise CallFailed("timeout", f"no reply in {timeout:g} s")


def format_error(error: Exception) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _serve_calls(pipe: Connection) -> None:
    pipe.send("ready")
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            function, args = pipe.recv()
            try:
                pipe.send((True, function(*args)))
            except Exception as error:
                pipe.send((False, format_error(error)))
