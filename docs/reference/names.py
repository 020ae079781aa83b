"""Reads the public names and their comments from Doxygen's XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

# Code is matched too, so that a full stop inside it ends no sentence.
SENTENCE_END = re.compile(r"`[^`]*`|e\.g\.|i\.e\.|et al\.|\.\.\.|\.(?= )")


@dataclass(frozen=True, order=True)
class Name:
    header: str  # The file name, such as "conv.h".
    line: int
    name: str
    is_free_function: bool
    is_exempt: bool  # Overrides and defaulted or deleted members need no comment.
    summary: str  # The comment's first sentence, with code between backticks.
    url: str  # Relative to the folder of HTML pages.


def text_of(element: ElementTree.Element | None) -> str:
    if element is None:
        return ""
    text = (element.text or "") + "".join(text_of(child) + (child.tail or "") for child in element)
    return f"`{text}`" if element.tag == "computeroutput" else text


def first_sentence(comment: str) -> str:
    text = " ".join(comment.split())
    ends = (found.end() for found in SENTENCE_END.finditer(text) if found[0] == ".")
    return text[: next(ends, None)]


def name_of(element: ElementTree.Element, name: str, location: ElementTree.Element, is_free: bool) -> Name:
    summary = text_of(element.find("briefdescription")).strip() or text_of(element.find("detaileddescription"))
    after_parameters = text_of(element.find("argsstring")).rpartition(")")[2]
    return Name(
        header=Path(location.attrib["file"]).name,
        line=int(location.attrib["line"]),
        name=name,
        is_free_function=is_free and element.get("kind") == "function",
        is_exempt=bool(re.search(r"\b(override|final|default|delete)\b", after_parameters)),
        summary=first_sentence(summary),
        url=re.sub(r"_1(g*a[0-9a-f]{32,})$", r".html#\1", element.attrib["id"]),
    )


def names_in(compound: ElementTree.Element) -> Iterator[Name]:
    """Yields a class and its members, or the members of a group, a namespace or a file."""
    is_class = compound.get("kind") in ("class", "struct", "union", "concept")
    scope = compound.findtext("compoundname", "")
    if is_class and (location := compound.find("location")) is not None:
        yield name_of(compound, scope, location, is_free=False)
    for member in compound.iter("memberdef"):
        location = member.find("location")
        is_friend_class = member.get("kind") == "friend" and not member.findtext("argsstring")
        if member.get("prot") == "private" or is_friend_class or location is None:
            continue
        name = (f"{scope}::" if is_class else "") + member.findtext("name", "")
        yield name_of(member, name, location, is_free=not is_class)
        for value in member.iter("enumvalue"):
            yield name_of(value, f"{name}::{value.findtext('name')}", location, is_free=False)


def read_names(xml_folder: Path) -> list[Name]:
    """Returns every public and protected name, in the order of the headers' lines."""
    compounds = [found for path in xml_folder.glob("*.xml") for found in ElementTree.parse(path).iter("compounddef")]
    private = tuple(f"{found.findtext('compoundname')}::" for found in compounds if found.get("prot") == "private")
    public = (found for found in compounds if not f"{found.findtext('compoundname')}::".startswith(private))
    return sorted({name for compound in public for name in names_in(compound)})
