import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "python/wheel"))
from libraries import Library, faults, read_libraries

LIBRARIES = read_libraries()
TEXTS = [f"x.dist-info/licenses/third-party/{each.name}/{Path(text).name}" for each in LIBRARIES for text in each.texts]
FILES = [*TEXTS, "linnet_vision.libs/libexif-0123abcd.so.12.3.4"]
LINK_MAP = "/a/liblinnet_core.a(tensor.o)\n/b/libtiff.a(tif_read.o)\n"


def test_a_wheel_of_known_libraries_passes():
    assert faults(LIBRARIES, FILES, LINK_MAP) == []


@pytest.mark.parametrize(("libraries", "files", "link_map", "fault"), [
    (LIBRARIES, [*FILES, "linnet_vision.libs/libjbig-0123abcd.so.0"], LINK_MAP, "libjbig has no known licence"),
    (LIBRARIES, FILES, LINK_MAP + "/b/libjbig.a(jbig.o)", "libjbig has no known licence"),
    (LIBRARIES, FILES, LINK_MAP + "/b/libcsv.a(csv.o)", "has to stay a shared library"),
    (LIBRARIES, [*FILES, "linnet_vision.libs/libgomp-0123abcd.so.1"], LINK_MAP, "may only be linked in"),
    (LIBRARIES, FILES[1:], LINK_MAP, "zlib lacks its LICENSE"),
    ([*LIBRARIES, Library("jbigkit", "GPL-2.0-or-later", [])], FILES, LINK_MAP, "may not hold")])
def test_a_fault_is_named(libraries, files, link_map, fault):
    [found] = faults(libraries, files, link_map)
    assert fault in found
