"""Checks that generate.py finds each kind of name without a comment. scripts/reference runs this first."""

import tempfile
import unittest
from pathlib import Path

from generate import comment_problems, parse_headers

HEADER = """#pragma once
namespace linnet {
/// Returns "50%" of `a <
/// b`. Only the first sentence is the summary.
int function(int a);
/// An enumeration.
enum class Kind {
  First,   ///< An enumerator.
  Second,  ///< Another enumerator.
};
/// A struct.
struct Options {
  int first = 0;  ///< A field.
  /// A field below one with a trailing comment.
  int second = 0;
  /// A member function.
  int method() const;
  bool operator==(const Options&) const = default;

 private:
  int hidden_;
};
///@{
/// Overloads with one comment.
int overload(int a);
int overload(float a);
///@}
/// An overload after the group.
int overload(double a);
/// A constant.
inline constexpr int kLimit = 1;
/// An alias for a
/// - b.
using Alias = int;
namespace detail {
int helper();
}
}
"""


def check(header: str) -> tuple[dict[str, str], list[str]]:
    """Returns the summary of each name in a header, and the problems."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        (root / "a.h").write_text(header)
        names, places = parse_headers([root / "a.h"], root, root / "work")
    return {name.name: name.summary for name in names}, list(comment_problems(names, places))


class CommentCheckTest(unittest.TestCase):
    def test_accepts_a_commented_header(self) -> None:
        summaries, problems = check(HEADER)
        self.assertEqual(problems, [])
        self.assertEqual(summaries["function"], 'Returns "50%" of `a <` `b`.')
        self.assertEqual(summaries["Alias"].replace("\N{ZERO WIDTH JOINER}", ""), "An alias for a - b.")

    def test_names_what_lacks_a_comment(self) -> None:
        for comment, line, name in [
            ("/// An overload after the group.", 29, "overload"),
            ("/// An enumeration.", 7, "Kind"),
            ("///< Another enumerator.", 7, "Kind::Second"),
            ("/// A struct.", 12, "linnet::Options"),
            ("///< A field.", 13, "linnet::Options::first"),
            ("/// A field below one with a trailing comment.", 15, "linnet::Options::second"),
            ("/// A member function.", 17, "linnet::Options::method"),
            ("/// A constant.", 31, "kLimit"),
            ("/// An alias for a\n/// - b.", 33, "Alias"),
        ]:
            with self.subTest(name):
                self.assertEqual(check(HEADER.replace(comment, ""))[1], [f"a.h:{line}: {name} has no comment"])

    def test_refuses_a_comment_that_leans_on_its_neighbour(self) -> None:
        self.assertEqual(
            check(HEADER.replace("A constant.", "Likewise, as a constant."))[1],
            ['a.h:31: the comment of kLimit begins with "Likewise", so it does not stand alone'],
        )


if __name__ == "__main__":
    unittest.main()
