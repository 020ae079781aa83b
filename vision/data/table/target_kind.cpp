#include "vision/data/table/target_kind.h"

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/parts.h"
#include "vision/data/table/cell_lists.h"

namespace linnet::data {
namespace {

bool has_word(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words_of(name), [&](const std::string& word) { return std::ranges::count(words, word) > 0; });
}

bool is_named_like_quantity(const std::string& name) {
  return has_word(name, {"count",  "counts", "n",     "num",    "total", "quantity", "qty",
                         "amount", "age",    "years", "months", "days",  "weight",   "height",
                         "width",  "length", "area",  "angle",  "price", "percent",  "kg",
                         "grams",  "cm",     "mm",    "px"}) ||
         lower_case(name).starts_with("number");
}

/// Returns whether a histogram falls off from one peak to a thin tail, as counts of things do.
/// `rows` has the number of rows with each value.
bool has_shape_of_counts(std::map<double, double> rows) {
  const auto size = [](const auto& entry) { return entry.second; };
  const bool has_thin_tail =
      6 * rows.rbegin()->second <= size(*std::ranges::max_element(rows, {}, size));
  // Images in which nothing was counted often make a peak of their own.
  if (rows.size() > 10) rows.erase(0);
  const auto peak = std::ranges::max_element(rows, {}, size);
  const auto falls = [](auto from, const auto& to) {
    for (double least = HUGE_VAL; from != to; ++from) {
      // By chance alone, two counts differ by about the square root of their sum.
      if (from->second - least > 2.5 * std::sqrt(from->second + least)) return false;
      least = std::min(least, from->second);
    }
    return true;
  };
  return has_thin_tail && falls(peak, rows.end()) &&
         falls(std::make_reverse_iterator(peak), rows.rend());
}

/// Returns whether a column's numbers could stand for classes: they are whole, and a few of them
/// recur.
bool may_number_classes(const Column& column, bool is_among_counts) {
  const std::vector<double> numbers = column.numbers();
  if (std::ranges::any_of(numbers, [](double number) { return number > std::floor(number); }))
    return false;
  if (is_named_like_classes(column.name()) || has_word(column.name(), {"id"})) return true;
  if (is_named_like_quantity(column.name())) return false;
  const std::vector<std::int64_t> counts = column.row_counts();
  std::map<double, double> rows;  // The number of rows with each value.
  double total = 0;
  for (std::size_t n = 0; n < numbers.size(); ++n) {
    if (std::isnan(numbers[n])) continue;
    rows[numbers[n]] += static_cast<double>(counts[n]);
    total += static_cast<double>(counts[n]);
  }
  if (rows.size() < 2) return false;
  const auto different = static_cast<double>(rows.size());
  const double lowest = rows.begin()->first;
  const bool count_up =
      std::abs(lowest) <= 1 && 4 * different >= 3 * (rows.rbegin()->first - lowest + 1);
  const bool recur = count_up ? total > different : different <= 20 && total >= 4 * different;
  // With up to five values, classes look like counts too often for the histogram alone to decide.
  return recur && !((is_among_counts || different > 5) && has_shape_of_counts(rows));
}

/// Throws if a column has a single letter in both cases. "A" and "a" may be two characters to tell
/// apart, or two spellings of one class.
void refuse_letters_in_both_cases(const Column& column) {
  std::set<std::string> letters;
  const auto twin = column.find([&](const std::string& cell) {
    return cell.size() == 1 && !letters.insert(lower_case(cell)).second;
  });
  if (!twin) return;
  column.refuse(*twin,
                "and another row has that letter in the other case. If they are different "
                "classes, give --task classify; if not, spell them alike");
}

[[noreturn]] void doubt_kind(const Column& column, std::string_view holds, std::string_view tasks) {
  // Show the value with the most items, since it illustrates the ambiguity best.
  const auto weight = [&](std::size_t n) {
    const std::string& cell = column.value(n);
    return std::pair(cell.find_first_of(";|,\n") != cell.npos, is_blank(cell) ? 0 : cell.size());
  };
  std::size_t shown = 0;
  for (std::size_t n = 1; n < column.value_count(); ++n)
    shown = weight(n) > weight(shown) ? n : shown;
  column.refuse(shown, fmt::format("which holds {}; choose with --task {}", holds, tasks));
}

TargetKind kind_of_column(const Column& column, bool is_among_counts) {
  if (const std::size_t length = flag_list_length(column);
      length > 2 || (length == 2 && column.has_any_of("[(")))
    return TargetKind::Tags;
  // Names such as 5" nail start as numbers do, but under a header such as "label" they are classes.
  const auto lacks_letters = [](const std::string& cell) {
    return !is_blank(cell) && cell.find_first_not_of("0123456789+-.,eE ") == cell.npos;
  };
  const bool are_names = is_named_like_classes(column.name()) && !column.find(lacks_letters) &&
                         column.value_count() < column.row_values().size();
  if (are_names || !column.looks_numeric() || column.has_any_of(";|")) {
    const CellForm form = form_of(column);
    if (form == CellForm::Unclear)
      doubt_kind(column, "names or lists of them", "classify or multilabel");
    if (form == CellForm::Lists) return TargetKind::Tags;
    refuse_letters_in_both_cases(column);
    return TargetKind::Label;
  }
  if ((is_named_like_classes(column.name()) && column.has_any_of(", ")) ||
      (!is_named_like_quantity(column.name()) && may_list_numbers(column))) {
    doubt_kind(column, "lists or quantities", "multilabel or regress");
  }
  if (column.flags()) doubt_kind(column, "only 0 and 1", "classify, multilabel or regress");
  if (may_number_classes(column, is_among_counts))
    doubt_kind(column, "numbered classes or quantities", "classify or regress");
  return TargetKind::Values;
}

/// Returns whether four columns, from `first` on, hold one corner of a box and then the opposite
/// one.
bool holds_corners(const Table& table, std::size_t first) {
  return std::ranges::all_of(table.rows, [&](const TableRow& row) {
    const auto at = [&](std::size_t c) { return std::strtod(row[first + c].c_str(), nullptr); };
    return row[first].empty() || (at(0) < at(2) && at(1) < at(3) && at(2) > 1);
  });
}

}  // namespace

bool is_named_like_classes(const std::string& name) {
  const std::string lower = lower_case(name);
  const auto holds = [&](const char* word) { return lower.find(word) != lower.npos; };
  return std::ranges::any_of(std::array{"label", "class", "categor", "target", "tags", "diagnos"},
                             holds) ||
         has_word(name, {"species", "breed", "grade", "stage", "level", "severity", "type", "kind",
                         "code", "digit", "emotion", "disease", "dx"});
}

TargetKind kind_of_columns(const TargetColumns& targets) {
  const std::vector<Column>& columns = targets.columns;
  if (columns.size() == 1) return kind_of_column(columns[0], targets.are_among_counts);
  const auto has_flags = [](const Column& column) { return column.flags().has_value(); };
  if (std::ranges::all_of(columns, has_flags)) return TargetKind::Tags;
  const auto has_quantities = [&](const Column& column) {
    return column.looks_numeric() && !has_flags(column) &&
           (is_named_like_quantity(column.name()) || !may_list_numbers(column)) &&
           !may_number_classes(column, targets.are_among_counts);
  };
  if (std::ranges::all_of(columns, has_quantities)) return TargetKind::Values;
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  fail(
      "the columns {} are not all tags, nor all plainly quantities; choose among them with "
      "--target, or say what they are with --task",
      list_of(names));
}

void refuse_boxes_and_masks(const std::vector<Column>& columns) {
  const auto refuse = [](std::string_view what, const std::string& where) {
    fail(
        "this is a table of {}, in {}, and Linnet reads those only in the layouts of labelling "
        "tools, such as COCO. To learn one of its columns for each whole image, give --target",
        what, where);
  };
  constexpr std::array<std::string_view, 4> kBoxColumns[] = {
      {"xmin", "ymin", "xmax", "ymax"},
      {"x1", "y1", "x2", "y2"},
      {"x0", "y0", "x1", "y1"},
      {"xtl", "ytl", "xbr", "ybr"},
      {"x", "y", "w", "h"},
      {"x", "y", "width", "height"},
      {"xmin", "ymin", "w", "h"},
      {"xmin", "ymin", "width", "height"},
      {"cx", "cy", "w", "h"},
      {"xcenter", "ycenter", "width", "height"},
      {"left", "top", "right", "bottom"},
      {"left", "top", "width", "height"}};
  std::set<std::string, std::less<>> names;
  for (const Column& column : columns) {
    if (column.flags()) continue;
    std::string name;
    for (const std::string& word : words_of(column.name()))
      name += word == "bbox" || word == "box" ? "" : word;
    names.insert(name);
    const auto has_numbers = [](const std::string& cell) {
      return cell.find_first_of("0123456789") < cell.find_last_of(" ,;");
    };
    const bool is_runs =
        has_word(column.name(), {"rle", "encodedpixels"}) || name == "encodedpixels";
    const std::string where = fmt::format("the column '{}'", column.name());
    if (!column.find(has_numbers)) continue;
    if (is_runs || has_word(column.name(), {"mask", "segmentation", "encoding", "annotation"}))
      refuse("run-length masks or outlines", where);
    if (has_word(column.name(), {"bbox", "bboxes", "box", "boxes"})) refuse("boxes", where);
  }
  for (const auto& box : kBoxColumns) {
    if (std::ranges::all_of(box, [&](std::string_view name) { return names.contains(name); }))
      refuse("boxes", fmt::format("the columns {}", fmt::join(box, ", ")));
  }
  // Without a header, a table of boxes has an image, a class and four numbers in each row.
  const Table& table = columns[0].table();
  if (table.has_header() || table.header().size() != 6) return;
  for (const std::size_t first : {1, 2}) {
    if (holds_corners(table, first))
      refuse("boxes", fmt::format("columns {} to {}", first + 1, first + 4));
  }
}

}  // namespace linnet::data
