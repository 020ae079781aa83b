"""Builds the libraries of libraries.toml for the wheel, and checks that a wheel holds no others.

Usage: libraries.py build FOLDER, in the environment that scripts/wheel sets
       libraries.py check WHEEL LINK_MAP
"""
from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass, field
from glob import glob
from pathlib import Path

import tomllib

HERE = Path(__file__).parent
# Those that let Linnet's users pass the wheel on, with its licence texts, in a product of any kind.
PERMISSIVE = {"Apache-2.0", "BSD-3-Clause", "curl", "GCC-exception-3.1", "IJG", "libpng-2.0", "libtiff",
              "LicenseRef-Public-Domain", "MIT", "MPL-2.0", "Unicode-DFS-2015", "Zlib"}
ONLY_IF_SHARED = "LGPL-2.1-or-later"
# Linnet's own archives, and the few stubs that glibc gives every program.
OWN_ARCHIVES = re.compile(r"liblinnet_\w+|lib(c|pthread)_nonshared")


@dataclass
class Library:
    """A table of libraries.toml, which explains the fields."""

    name: str
    license: str
    texts: list[str]
    links: list[str] = field(default_factory=list)
    cmake: list[str] | None = None
    shell: str | None = None
    project: str | None = None


def read_libraries() -> list[Library]:
    return [Library(name, **table) for name, table in tomllib.loads((HERE / "libraries.toml").read_text()).items()]


def fetch_sources(library: Library, folder: Path) -> Path:
    if library.project:
        return HERE / library.project
    subprocess.run(["apt-get", "source", "--only-source", library.name], cwd=folder, check=True)
    [sources] = [path for path in folder.iterdir() if path.is_dir()]
    return sources


def compile_sources(library: Library, sources: Path, folder: Path) -> None:
    if library.shell:
        subprocess.run(library.shell, shell=True, cwd=sources, check=True)
        return
    settings = ["CMAKE_BUILD_TYPE=Release", "BUILD_SHARED_LIBS=OFF", "BUILD_TESTING=OFF",
                "CMAKE_INSTALL_LIBDIR:STRING=lib", f"CMAKE_INSTALL_PREFIX={os.environ['PREFIX']}", *(library.cmake or [])]
    subprocess.run(["cmake", "-S", sources, "-B", folder / "build", *(f"-D{each}" for each in settings)], check=True)
    subprocess.run(["cmake", "--build", folder / "build", "--target", "install"], check=True)


def build(work: Path) -> None:
    """Builds each library whose table has changed, and gathers the licence texts in `work`/licenses."""
    index = ["The libraries in this wheel. Each has its licence texts in the folder of its name.", ""]
    shutil.rmtree(work / "licenses", ignore_errors=True)
    for library in read_libraries():
        folder = work / "sources" / library.name
        stamp, origin = folder / "built", ""
        if library.shell or library.cmake is not None:
            if not stamp.exists() or stamp.read_text() != repr((library.shell, library.cmake)):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                compile_sources(library, fetch_sources(library, folder), folder)
                stamp.write_text(repr((library.shell, library.cmake)))
            origin = "".join(f". Sources: Debian's {each.stem}, at https://sources.debian.org/src/{library.name}/"
                             for each in folder.glob("*.dsc"))
        texts = work / "licenses" / library.name
        texts.mkdir(parents=True)
        for text in library.texts:
            [found] = glob(str(folder / "*" / os.path.expandvars(text)))  # An absolute path replaces the folder.
            shutil.copy(found, texts)
        index.append(f"{library.name}: {library.license}{origin}")
    (work / "licenses" / "README.txt").write_text("\n".join(index) + "\n")


def faults(libraries: list[Library], wheel_files: list[str], link_map: str) -> list[str]:
    """Returns what keeps a wheel of these files, whose module was linked as the map says, from being published."""
    archives = set(re.findall(r"([^/\s]+)\.a\(", link_map))
    # auditwheel adds a hash to the name of each library that it bundles.
    shared = {match[1] for name in wheel_files if (match := re.search(r"\.libs/(.+?)(-[0-9a-f]{8})?\.so", name))}
    license_of = {link: library.license for library in libraries for link in library.links}
    found = [f"{name} has no known licence" for name in sorted(archives | shared)
             if name not in license_of and not OWN_ARCHIVES.fullmatch(name)]
    found += [f"{name} is under the LGPL, and has to stay a shared library" for name in sorted(archives)
              if license_of.get(name) == ONLY_IF_SHARED]
    found += [f"{name} may only be linked in" for name in sorted(shared)
              if license_of.get(name, ONLY_IF_SHARED) != ONLY_IF_SHARED]
    for library in libraries:
        if not {*library.license.split(" AND ")} <= PERMISSIVE | {ONLY_IF_SHARED}:
            found.append(f"{library.name} is under {library.license}, which the wheel may not hold")
        found += [f"{library.name} lacks its {Path(text).name}" for text in library.texts
                  if not any(name.endswith(f"/{library.name}/{Path(text).name}") for name in wheel_files)]
    return found


if __name__ == "__main__":
    if sys.argv[1] == "build":
        build(Path(sys.argv[2]))
    else:
        found = faults(read_libraries(), zipfile.ZipFile(sys.argv[2]).namelist(), Path(sys.argv[3]).read_text())
        sys.exit("\n".join(found) or None)
