#include "data/src/table/table_targets.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <numeric>
#include "core/internal/check.h"
#include "data/internal/names.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kMostTargetValues = std::int64_t{1} << 28;

std::vector<std::string> column_names(const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  return names;
}

bool is_named_like_classes(const Column& column) {
  const std::string name = lower_case(column.name());
  return std::ranges::any_of(std::array{"label", "class", "category", "target", "tags"},
                             [&](const char* word) { return name.find(word) != name.npos; });
}

TargetKind kind_of_column(const Column& column) {
  const auto doubt = [&](std::string_view holds, std::string_view tasks) {
    const auto& cells = column.cells();
    column.refuse(std::ranges::max_element(cells, {}, &std::string::size) - cells.begin(),
                  fmt::format("which holds {}; choose with --task {}", holds, tasks));
  };
  const auto any_has = [&](std::string_view marks) {
    return std::ranges::any_of(column.cells(),
                               [&](auto& cell) { return cell.find_first_of(marks) != cell.npos; });
  };
  if (!column.looks_numeric() || any_has(";|")) {
    const Column::Form form = column.form();
    if (form == Column::Form::Unclear) doubt("names or lists of them", "classify or multilabel");
    return form == Column::Form::Lists ? TargetKind::Tags : TargetKind::Label;
  }
  if (is_named_like_classes(column) && any_has(", "))
    doubt("lists or quantities", "multilabel or regress");
  if (column.flags()) doubt("only 0 and 1", "classify, multilabel or regress");
  const auto is_whole = [](double value) { return !(value > std::floor(value)); };
  if (is_named_like_classes(column) && std::ranges::all_of(column.numbers(), is_whole)) {
    doubt("numbered classes or quantities", "classify or regress");
  }
  return TargetKind::Values;
}

/// In byte order.
std::vector<std::string> distinct_names(const std::vector<std::vector<std::string>>& rows) {
  std::map<std::string, std::string> spellings;
  for (const auto& row : rows) {
    for (const std::string& name : row) spellings.emplace(composed(name), name);
  }
  std::vector<std::string> names;
  names.reserve(spellings.size());
  for (const auto& entry : spellings) names.push_back(entry.second);
  return names;
}

void read_names(const Column& column, const std::vector<std::string>& known, Source& source) {
  const bool are_tags = source.target_kind == TargetKind::Tags;
  std::vector<std::vector<std::string>> rows;
  if (are_tags) rows = column.lists(known);
  for (std::size_t row = rows.size(); row < column.cells().size(); ++row) {
    const std::string& cell = column.cells()[row];
    rows.emplace_back(is_missing(cell) ? 0 : 1, cell);
  }
  source.classes = known.empty() ? distinct_names(rows) : known;
  if (are_tags && std::ssize(rows) * std::ssize(source.classes) > kMostTargetValues) {
    fail("{} rows of {} tags are past the limit of {} values", rows.size(), source.classes.size(),
         kMostTargetValues);
  }
  const ClassIndex index(source.classes);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    source.labels.push_back(are_tags ? 0 : -1);
    if (are_tags) source.values.emplace_back(source.classes.size());
    for (const std::string& name : rows[row]) {
      const std::optional<std::int64_t> label = index.find(name);
      if (!label) column.refuse(row, fmt::format("but the classes are {}", list_of(known)));
      if (are_tags) {
        source.values[row][*label] = 1;
      } else {
        source.labels[row] = *label;
      }
    }
  }
}

void read_numbers(const std::vector<Column>& columns, const std::vector<std::string>& known,
                  Source& source) {
  source.classes = known.empty() ? column_names(columns) : known;
  if (source.classes.size() != columns.size()) {
    fail("the targets are {}, but the model's are {}", list_of(column_names(columns)),
         list_of(known));
  }
  source.labels.resize(columns[0].cells().size());
  source.values.assign(source.labels.size(), std::vector<double>(columns.size()));
  const ClassIndex index(source.classes);
  // A column goes to the target of its name, and the others to the rest in order.
  std::vector<std::int64_t> rest(columns.size());
  std::iota(rest.begin(), rest.end(), 0);
  for (const Column& column : columns) std::erase(rest, index.find(column.name()).value_or(-1));
  auto next = rest.begin();
  for (const Column& column : columns) {
    const bool are_tags = source.target_kind == TargetKind::Tags;
    const std::vector<double> values =
        are_tags && column.flags() ? *column.flags() : column.numbers();
    const std::optional<std::int64_t> named = index.find(column.name());
    const std::int64_t place = named ? *named : *next++;
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (are_tags && std::abs(values[row] - 0.5) != 0.5 && !std::isnan(values[row])) {
        column.refuse(row, "but a tag is 0 or 1");
      }
      source.values[row][place] = values[row];
    }
  }
}

}  // namespace

TargetKind kind_of_columns(const std::vector<Column>& columns, bool chosen) {
  if (columns.size() == 1) return kind_of_column(columns[0]);
  const auto has_flags = [](const Column& column) { return column.flags().has_value(); };
  if (std::ranges::all_of(columns, has_flags)) return TargetKind::Tags;
  if (std::ranges::all_of(columns, &Column::looks_numeric) &&
      std::ranges::none_of(columns, has_flags) &&
      (chosen || std::ranges::none_of(columns, is_named_like_classes))) {
    return TargetKind::Values;
  }
  fail(
      "the columns {} are not all tags, nor all quantities; choose among them with --target, or "
      "say what they are with --task",
      list_of(column_names(columns)));
}

void read_targets(const std::vector<Column>& columns, const std::vector<std::string>& known,
                  Source& source) {
  if (source.target_kind == TargetKind::Label && columns.size() > 1) {
    fail("classes come from one column; choose among {} with --target",
         list_of(column_names(columns)));
  }
  const bool has_names = source.target_kind == TargetKind::Label ||
                         (source.target_kind == TargetKind::Tags && columns.size() == 1 &&
                          (known.size() > 1 || !columns[0].flags()));
  return has_names ? read_names(columns[0], known, source) : read_numbers(columns, known, source);
}

}  // namespace linnet::data
