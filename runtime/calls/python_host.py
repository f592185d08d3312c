"""Serves one Python function to a workflow's `python` node.

The cellflow executable holds this file, and runs it as `python -c TEXT FILE FUNCTION MODE`. It speaks the protocol of
a worker with ids. It needs Python 3.9, and nothing but the standard library.
"""

import sys

# With -c, the current folder comes first in the path, where a user's json.py would hide the library's.
sys.path[:] = [folder for folder in sys.path if folder]

import datetime  # noqa: E402
import importlib.machinery  # noqa: E402
import importlib.util  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import traceback  # noqa: E402
from collections.abc import Callable, Coroutine, Iterator  # noqa: E402
from types import TracebackType  # noqa: E402
from typing import Any, BinaryIO, Optional  # noqa: E402

Function = Callable[..., object]


def take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keeps standard input and output for the protocol. What the function prints goes to standard error."""
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, answers


def load(path: str, name: str) -> Function:
    """Imports the file as a module, which can import its neighbours."""
    sys.path.insert(0, os.path.dirname(path))
    sys.argv[:] = [path]
    module_name = os.path.splitext(os.path.basename(path))[0]
    if module_name in sys.modules:
        module_name += "_of_workflow"
    loader = importlib.machinery.SourceFileLoader(module_name, path)
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(module_name, loader, origin=path))
    module.__file__ = path
    sys.modules[module_name] = module
    # The source is compiled here, since cached bytecode can miss an edit that was made within the same second.
    exec(loader.source_to_code(loader.get_data(path), path), module.__dict__)
    function: object = getattr(module, name, None)
    if not callable(function):
        raise LookupError(f"{os.path.basename(path)} has no function {name}")
    return function


def users_frames(error: BaseException) -> Optional[TracebackType]:
    """Gives the traceback without the frames of this file."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return frames


def describe(error: BaseException) -> str:
    """Gives the exception on the first line, and then its traceback."""
    frames = users_frames(error)
    whole = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
    if frames is not None:
        whole = f"{type(error).__name__}: {error}\n{whole}"
    return whole.encode(errors="backslashreplace").decode()


def plain(value: object) -> object:
    """Converts what json does not know: dates, generators, and the arrays and numbers of NumPy and the like."""
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, Iterator):
        return list(value)
    to_list = getattr(value, "tolist", None)
    if callable(to_list):
        return to_list()
    raise TypeError(f"JSON has no {type(value).__name__}")


ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=plain)


def encode_error(message: str) -> bytes:
    return json.dumps({"$error": message}).encode()


def encode(answer: object) -> bytes:
    if isinstance(answer, BaseException):
        return encode_error(describe(answer))
    try:
        return ENCODER.encode(answer).encode()
    except (TypeError, ValueError, RecursionError) as error:
        return encode_error(f"the function's answer cannot be written as JSON: {error}")


def encode_batch(answers: object) -> bytes:
    """An item that is an exception, or that cannot be written, fails only its own record."""
    if isinstance(answers, Iterator) or hasattr(answers, "tolist"):
        answers = plain(answers)
    if not isinstance(answers, (list, tuple)):
        return encode(answers)
    items = [list(item) if isinstance(item, Iterator) else item for item in answers]
    try:
        return ENCODER.encode(items).encode()
    except (TypeError, ValueError, RecursionError):
        return b"[" + b",".join(map(encode, items)) + b"]"


class Caller:
    """Calls the function, and runs it to its end if it is asynchronous."""

    def __init__(self, function: Function, takes_batches: bool) -> None:
        self.function = function
        self.takes_batches = takes_batches
        self.event_loop: Any = None

    def answer(self, request: Any) -> bytes:
        try:
            result = self.function(request) if self.takes_batches else self.function(**request)
            if isinstance(result, Coroutine):
                result = self.wait_for(result)
            return encode_batch(result) if self.takes_batches else encode(result)
        except (Exception, SystemExit) as error:
            if isinstance(error, TypeError) and users_frames(error) is None:
                given = "one list of dicts" if self.takes_batches else "keyword arguments, or one list with batch"
                return encode_error(f'TypeError: {error}; the function is given "with" as {given}')
            return encode(error)

    def wait_for(self, coroutine: Coroutine[Any, Any, object]) -> object:
        if self.event_loop is None:
            import asyncio  # It takes longer to import than all the rest.

            self.event_loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self.event_loop)
        return self.event_loop.run_until_complete(coroutine)


def main() -> None:
    path, name, mode = sys.argv[1:]
    requests, answers = take_streams()
    try:
        caller = Caller(load(path, name), takes_batches=mode == "batch")
    except (Exception, SystemExit) as error:
        answers.write(json.dumps({"$fatal": describe(error)}).encode() + b"\n")
        answers.flush()
        return
    for line in requests:
        request = json.loads(line)
        answers.write(b'{"id":%d,"value":%b}\n' % (request["id"], caller.answer(request["with"])))
        answers.flush()


if __name__ == "__main__":
    main()
