"""Generates the API reference, and fails if the public headers' comments leave a gap in it.

Usage: generate.py OUTPUT_FOLDER. scripts/reference installs Doxygen and calls this.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import tomllib
from names import Name, read_names
from prepare import escape, prepare

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
THEME = Path("/usr/share/doxygen-awesome-css/doxygen-awesome.css")
# A comment that begins with one of these makes sense only after the comment above it.
DEPENDENT_OPENING = re.compile(r"(Of|Those|The same|Likewise)\b")
# The place in a rewritten header at which a warning of Doxygen's starts.
PLACE = re.compile(r"^linnet/(\w+\.h):(\d+)")
# The headers outside the topic "ops" whose functions the page of all ops lists too, with their headings.
FACTORY_HEADERS = {"tensor": "Making and printing tensors", "random": "Random numbers"}
OPS_INTRODUCTION = (
    "Each op links to its signatures and its whole comment. Most are free functions, so PyTorch's `x.sum(1)` is "
    "`sum(x, 1)`. The member functions, such as `to` and `backward`, are under linnet::Tensor.\n"
)

# For each line of each rewritten header, the "path:line" that it came from.
Places = dict[str, list[str]]


@dataclass
class Topic:
    title: str
    summary: str
    headers: dict[str, str]  # The title of each header's page, by the header's name without ".h".


def group_pages(topics: dict[str, Topic]) -> str:
    """Defines a Doxygen group for each topic, and inside it one for each header."""
    pages = []
    for key, topic in topics.items():
        pages.append(f"/** \\defgroup topic_{key} {topic.title}\n{topic.summary} */")
        for header, title in topic.headers.items():
            pages.append(f"/** \\defgroup {header}_h {title}\n\\ingroup topic_{key}\n`#include <linnet/{header}.h>` */")
    return "\n".join(pages)


def front_page(topics: dict[str, Topic]) -> str:
    rows = [f"| \\ref topic_{key} | {topic.summary} |\n" for key, topic in topics.items()]
    return (HERE / "front.md").read_text() + "\n| Topic | Contents |\n|:--|:--|\n" + "".join(rows)


def ops_page(titles: dict[str, str], names: list[Name]) -> str:
    """Lists the free functions of the headers in `titles`. Overloads with one comment share a row."""
    page = ["# All ops {#all_ops}\n\n[TOC]\n\n" + OPS_INTRODUCTION]
    for header, title in titles.items():
        rows: dict[str, dict[str, str]] = {}  # For each first sentence, its functions and their links.
        for op in names:
            if op.header == f"{header}.h" and op.is_free_function and not op.is_exempt:
                rows.setdefault(op.summary, {}).setdefault(op.name, op.url)
        if not rows:
            continue
        page.append(f'## {title} {{#ops_{header}}}\n\n<table class="ops">')
        for summary, functions in rows.items():
            links = ", ".join(f'<a class="el" href="{url}">{escape(name)}</a>' for name, url in functions.items())
            page.append(f"<tr><td>{links}</td><td>{escape(summary)}</td></tr>")
        page.append("</table>\n")
    return "\n".join(page)


def run_doxygen(work: Path, settings: str) -> list[str]:
    """Runs Doxygen on the folder `work`/input, and returns its warnings."""
    common = "INPUT = input\nSTRIP_FROM_INC_PATH = input\nWARN_LOGFILE = warnings\n"
    configuration = (HERE / "Doxyfile").read_text() + common + settings
    subprocess.run(["doxygen", "-"], input=configuration, text=True, cwd=work, check=True)
    return (work / "warnings").read_text().replace(f"{work}/input/", "").splitlines()


def comment_problems(names: list[Name], places: Places) -> Iterator[str]:
    for name in names:
        place = places[name.header][name.line - 1]
        if not name.summary and not name.is_exempt:
            yield f"{place}: {name.name} has no comment"
        elif opening := DEPENDENT_OPENING.match(name.summary):
            yield f'{place}: the comment of {name.name} begins with "{opening[0]}", so it does not stand alone'


def parse_headers(paths: Iterable[Path], root: Path, work: Path) -> tuple[list[Name], Places]:
    """Rewrites the headers into `work`/input, and returns their public names."""
    inputs = work / "input" / "linnet"
    inputs.mkdir(parents=True)
    places = {}
    for path in paths:
        text, numbers = prepare(path.read_text(), f"{path.stem}_h")
        (inputs / path.name).write_text(text)
        places[path.name] = [f"{path.relative_to(root)}:{number}" for number in numbers]
    run_doxygen(work, "EXTRACT_ALL = YES\nGENERATE_HTML = NO\nGENERATE_XML = YES\nXML_PROGRAMLISTING = NO\n")
    return read_names(work / "xml"), places


def generate(output: Path, work: Path) -> list[str]:
    """Writes the HTML pages into `output`, using the empty folder `work`, and returns the problems."""
    topics = {key: Topic(**table) for key, table in tomllib.loads((HERE / "topics.toml").read_text()).items()}
    titles = {header: title for topic in topics.values() for header, title in topic.headers.items()}
    folders = [*ROOT.glob("*/include/linnet"), *ROOT.glob("vision/*/include/linnet")]
    paths = {path.stem: path for folder in folders for path in folder.glob("*.h")}
    table = "docs/reference/topics.toml"
    problems = [f"{paths[h].relative_to(ROOT)}: the header has no topic in {table}" for h in paths if h not in titles]
    problems += [f"{table}: there is no public header {h}.h" for h in titles if h not in paths]

    # The first run of Doxygen only parses the headers. The list of ops is made from its result, for the second.
    names, places = parse_headers(paths.values(), ROOT, work)
    (work / "input" / "groups.dox").write_text(group_pages(topics))
    (work / "input" / "ops.md").write_text(ops_page(FACTORY_HEADERS | topics["ops"].headers, names))
    (work / "input" / "front.md").write_text(front_page(topics))
    styles = " ".join(f'"{path}"' for path in (THEME, HERE / "style.css") if path.exists())
    warnings = run_doxygen(work, f'HTML_EXTRA_STYLESHEET = {styles}\nLAYOUT_FILE = "{HERE / "layout.xml"}"\n')
    problems += [PLACE.sub(lambda at: places[at[1]][int(at[2]) - 1], warning) for warning in warnings]
    shutil.rmtree(output, ignore_errors=True)
    shutil.move(work / "html", output)
    return [*problems, *comment_problems(names, places)]


def main() -> int:
    output = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as work:
        problems = generate(output, Path(work).resolve())
    for problem in problems:
        print(problem, file=sys.stderr)
    print(f"Wrote {output / 'index.html'}" + (f", but found {len(problems)} problems" if problems else ""))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
