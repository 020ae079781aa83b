"""Rewrites a public header for Doxygen, so that the header itself needs no Doxygen commands."""

import re
from collections.abc import Iterator
from itertools import pairwise

# Comments and literals are matched too, so that the braces inside them are not counted.
TOKEN = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
    r"|\bnamespace\s+(?P<namespace>[\w:]+)\s*\{|[{}]"
)
COMMENT = re.compile(r"///.*(?:\n *///.*)*")
EXAMPLE = re.compile(r" */// {5}")
BULLET = re.compile(r"/// ((?:[-+*]|\d+\.) )")
GROUP_MARKER = re.compile(r"(?P<indent> *)/// ?@(?P<brace>[{}])")
# Quotes are escaped too, since between plain ones Doxygen would print the other escapes as they are.
MARKUP = re.compile(r'`[^`]*`|(?P<special>--|[\\@<>%#&"])')
# The namespaces that the reference leaves out. `std` holds only specialisations, such as tuple_size.
HIDDEN = ("detail", "std")


def escape(text: str) -> str:
    """Escapes what Doxygen would take for a command or for HTML, except between backticks."""
    return MARKUP.sub(lambda found: "\\" + found[0] if found["special"] else found[0], text)


def escape_comment(comment: re.Match[str]) -> str:
    """Escapes each line of a comment, unless it marks a member group or belongs to an example."""
    is_in_code = False  # Whether a backtick on the line above is still open.
    lines = []
    for line in comment[0].split("\n"):
        if not GROUP_MARKER.fullmatch(line) and not EXAMPLE.match(line):
            # Doxygen cannot continue code on the next line, so it is closed and opened again.
            line = line.replace("/// ", "/// `", 1) if is_in_code else line
            is_in_code = line.count("`") % 2 == 1
            line = escape(f"{line}`" if is_in_code else line).replace("///\\<", "///<", 1)
        lines.append(line)
    # A list has several items. A single sign that begins a line continues a formula, and must not become a bullet.
    text = "\n".join(lines)
    return BULLET.sub(r"/// &zwj;\1", text) if len(BULLET.findall(text)) == 1 else text


def put_in_group(header: str, group: str) -> str:
    """Puts the names in the Doxygen group `group`, and blanks the lines of the hidden namespaces."""
    # A group does not reach into a namespace, so it is closed and opened again at each one's braces.
    begin, end = f"/** \\addtogroup {group} */ /** @{{ */", "/** @} */"
    pieces = []
    scopes: list[str | None] = []  # For each open brace, the name of its namespace if it has one.
    position = 0
    for token in TOKEN.finditer(header):
        if token[0].startswith(("/", '"', "'")):
            continue
        if token[0] != "}":
            scopes.append(token["namespace"])
        hidden = [i for i, name in enumerate(scopes) if name and name.split("::")[-1] in HIDDEN]
        before, brace = header[position : token.start()], token[0]
        if hidden:
            is_entering = hidden[0] == len(scopes) - 1 and brace != "}"
            pieces.append(before if is_entering else "\n" * before.count("\n"))
        else:
            pieces.append(before + (f"{end} {brace} {begin}" if scopes[-1] else brace))
        if brace == "}":
            scopes.pop()
        position = token.end()
    return "".join([begin, *pieces, header[position:], end]).replace("#pragma once", "")


def share_comments(header: str) -> Iterator[tuple[int, str]]:
    """Yields numbered lines, in which the comment after a `///@{` is repeated for each declaration.

    Doxygen's own member groups would move a struct's fields out of their order, and inside a topic
    they sometimes lose the comment. A declaration with a comment above it keeps that one alone.
    """
    indent = None  # The indentation of the open member group, if there is one.
    shared: list[str] = []
    previous = ""  # The last line that held more than white space or an ordinary comment.
    for number, line in enumerate(header.splitlines(), start=1):
        text = line.strip()
        if marker := GROUP_MARKER.fullmatch(line):
            indent = marker["indent"] if marker["brace"] == "{" else None
            shared, previous, line = [], "", ""
        elif indent is not None and text.startswith("///") and not previous:
            shared.append(line)
        elif indent is not None and text.startswith("///"):
            previous = previous if text.startswith("///<") else "///"
        elif indent is not None and (code := text.partition("//")[0].strip()):
            if previous.endswith((";", "}", ",")) and re.match(indent + r"[\w\[~]", line):
                yield from ((number, comment) for comment in shared)
            previous = code
        yield number, line


def lines_between(above: str, line: str) -> list[str]:
    """Returns the lines that Doxygen needs between two of a header's."""
    # Doxygen takes some indented examples for prose, so each is marked as code.
    if bool(EXAMPLE.match(above)) != bool(EXAMPLE.match(line)):
        return ["/// \\code" if EXAMPLE.match(line) else "/// \\endcode"]
    # Without a blank line, Doxygen would read a `///` comment as the rest of a `///<` above it.
    return [""] if "///<" in above and line.lstrip().startswith("/// ") else []


def prepare(header: str, group: str) -> tuple[str, list[int]]:
    """Returns the text for Doxygen, and for each of its lines the number of the header's line."""
    lines = share_comments(put_in_group(COMMENT.sub(escape_comment, header), group))
    text, numbers = "", []
    for (_, above), (number, line) in pairwise([(0, ""), *lines]):
        for part in [*lines_between(above, line), EXAMPLE.sub("/// ", line)]:
            text += f"{part}\n"
            numbers.append(number)
    return text, numbers
