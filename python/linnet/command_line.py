"""Runs a command of the `linnet` program in this process, with keywords for its flags."""
from __future__ import annotations

import difflib
import inspect
import json
import os
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from linnet import _native

Path = str | os.PathLike[str]
# The fields that a command prints with --json.
Fields = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Fields])

# A command sets the random state and the thread count of the whole process, and uses every core.
ONE_AT_A_TIME = threading.RLock()


def write_note(text: bytes) -> None:
    print(text.decode(errors="backslashreplace"), end="", file=sys.stderr, flush=True)


def columns() -> int:
    """Returns the width for a progress bar, or 0 where a line cannot be drawn again."""
    if "ipykernel" in sys.modules:
        return 80
    return shutil.get_terminal_size().columns if sys.stderr and sys.stderr.isatty() else 0


def keywords_of(command: str) -> dict[str, _native.Flag]:
    return {flag.name.replace("-", "_"): flag for flag in _native.flags_of(command) if flag.name != "json"}


def arguments_for(keyword: str, flag: _native.Flag, value: object) -> list[Path]:
    if not flag.value_name:
        if value not in (True, False):
            raise TypeError(f"{keyword} is True or False, not {value!r}")
        return [f"--{flag.name}={'true' if value else 'false'}"]
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    if "HxW" in flag.value_name:
        values = ["x".join(map(str, values))]
    if len(values) != 1 and not flag.repeats:
        raise TypeError(f"{keyword} takes one value, not {value!r}")
    return [part for each in values
            for part in (f"--{flag.name}", each if isinstance(each, os.PathLike) else str(each))]


def run(command: str, keywords: Mapping[str, object], images: Sequence[Path] = ()) -> Fields:
    """A keyword that is None keeps its default."""
    flags = keywords_of(command)
    arguments: list[Path] = [command]
    for keyword, value in keywords.items():
        if keyword not in flags:
            advice = "".join(f"; did you mean {near}?" for near in difflib.get_close_matches(keyword, flags, 1))
            raise TypeError(f"{command} has no option {keyword}{advice}")
        if value is not None:
            arguments += arguments_for(keyword, flags[keyword], value)
    arguments += ["--json", *(["--", *images] if images else [])]
    with ONE_AT_A_TIME:
        printed = _native.run_command([os.fsencode(each) for each in arguments], write_note, columns())
    fields: Fields = json.loads(printed or "{}")  # Under mpirun, only rank 0 has a result.
    return fields


def with_flags_of(command: str) -> Callable[[Function], Function]:
    """Shows the command's flags as the function's keywords, in `help` and in a notebook's completions."""

    def describe(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        flags = {name: flag for name, flag in keywords_of(command).items() if name not in signature.parameters}
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keywords:", *(
            f"  {name}={flag.value_name or 'True|False'}: {flag.help}" for name, flag in flags.items())])
        vars(function)["__signature__"] = signature.replace(parameters=[
            *own, *(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in flags)])
        return function

    return describe
