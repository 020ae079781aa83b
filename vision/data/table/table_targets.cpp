#include "vision/data/table/table_targets.h"

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/internal/text.h"
#include "vision/data/table/cell_lists.h"

namespace linnet::data {
namespace {

std::vector<std::string> column_names(const std::vector<Column>& columns) {
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &Column::name);
  return names;
}

/// Returns a key that all spellings of a class share. A single letter keeps its case, since "A" and
/// "a" may be two characters to tell apart.
std::string class_key(const std::string& name) {
  return name.size() == 1 ? name : spelling_key(name);
}

/// Finds a class by its exact name, or else by another spelling of it.
class SpellingIndex {
 public:
  explicit SpellingIndex(const std::vector<std::string>& classes) {
    for (std::int32_t label = 0; label < std::ssize(classes); ++label) {
      exact_.emplace(composed(classes[label]), label);
      by_key_.emplace(spelling_key(classes[label]), label);
    }
  }

  std::optional<std::int32_t> find(const std::string& name) const {
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    if (const auto found = exact_.find(composed(name)); found != exact_.end()) return found->second;
    const auto found = by_key_.find(spelling_key(name));
    return found == by_key_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::unordered_map<std::string, std::int32_t> exact_;
  std::unordered_map<std::string, std::int32_t> by_key_;
};

/// Reads a column whose cells each name one class, or list several for multi-label data.
class NameReader {
 public:
  NameReader(const Column& column, TargetKind kind, const std::vector<std::string>& known)
      : column_(column), known_(known), are_tags_(kind == TargetKind::Tags) {
    if (are_tags_) marks_ = list_marks(column, known);
    if (are_tags_ && column.has_any_of("\n") && column.has_any_of(";|,")) find_unbroken_tags();
    has_plus_ = column.find([](const std::string& cell) { return cell == "+"; }).has_value();
    const auto is_no_code = [](const std::string& cell) {
      return !is_missing(cell) && (cell.size() > 3 || cell.size() < 2 || lower_case(cell) == cell);
    };
    has_codes_ = !column.find(is_no_code);
  }

  TableTargets read() const {
    TableTargets targets;
    targets.classes = known_.empty() || has_only_numbers() ? find_classes(targets.notes) : known_;
    const SpellingIndex index(targets.classes);
    std::vector<RowTargets> by_value(column_.value_count());
    for (std::size_t n = 0; n < by_value.size(); ++n) {
      if (is_unknown(column_.value(n))) by_value[n].gap = column_.index();
      std::vector<std::int32_t>& own = by_value[n].classes;
      for (const std::string& name : names_in_value(n)) {
        const std::optional<std::int32_t> label = index.find(name);
        if (!label) column_.refuse(n, fmt::format("but the classes are {}", list_of(known_)));
        own.push_back(*label);
      }
      std::ranges::sort(own);
      own = {own.begin(), std::unique(own.begin(), own.end())};
    }
    targets.rows.reserve(column_.row_values().size());
    for (const std::uint32_t n : column_.row_values()) targets.rows.push_back(by_value[n]);
    return targets;
  }

 private:
  /// Returns whether the column only numbers classes that the model has names for.
  /// `name_numbered_classes` matches the two later.
  bool has_only_numbers() const {
    const SpellingIndex index(known_);
    return !are_tags_ && !column_.find([&](const std::string& cell) {
      return !is_unknown(cell) && (!are_numbers({cell}) || index.find(cell));
    });
  }

  /// Returns whether a cell says that the label is not known. In multi-label data, an empty cell
  /// says instead that the image has no class.
  bool is_unknown(const std::string& cell) const {
    if (cell.empty()) return !are_tags_;
    if (!is_blank(cell) || std::ranges::count(known_, cell) > 0) return false;
    if (is_missing(cell) || !known_.empty()) return !(are_tags_ && cell == "-");
    // "-" is a class beside "+", and "NA" is one beside codes such as "EU".
    return cell == "-" ? !has_plus_ && !are_tags_ : cell == "?" || !has_codes_;
  }

  std::vector<std::string> names_in_value(std::size_t n) const {
    const std::string& cell = column_.value(n);
    if (is_unknown(cell)) return {};
    if (!are_tags_) return {cell};
    if (cell == "-" && std::ranges::count(known_, cell) == 0) return {};
    if (!unbroken_tags_) return split_list(cell, marks_);
    std::vector<std::string> names;
    for (const std::string& item : split_list(cell, marks_)) {
      const std::vector<std::string> lines = split_list(item, "\n");
      const auto is_tag = [&](const std::string& name) {
        return unbroken_tags_->contains(spelling_key(name));
      };
      if (lines.size() < 2 || is_tag(item) || std::ranges::none_of(lines, is_tag)) {
        names.push_back(item);
      } else if (std::ranges::all_of(lines, is_tag)) {
        names.insert(names.end(), lines.begin(), lines.end());
      } else {
        column_.refuse(
            n, "where the line break may part two tags or wrap one; write ';' or a space instead");
      }
    }
    return names;
  }

  /// Collects the labels that contain no line break, in a column where other characters separate
  /// labels. They show whether a line break elsewhere separates two labels or wraps one.
  void find_unbroken_tags() {
    std::erase(marks_, '\n');
    unbroken_tags_.emplace();
    for (const std::string& name : known_) unbroken_tags_->insert(spelling_key(name));
    for (std::size_t n = 0; known_.empty() && n < column_.value_count(); ++n) {
      for (const std::string& item : split_list(column_.value(n), marks_)) {
        if (item.find('\n') == item.npos) unbroken_tags_->insert(spelling_key(item));
        check_name_count(column_, unbroken_tags_->size());
      }
    }
  }

  /// Returns the commonest spelling of each class, in byte order.
  std::vector<std::string> find_classes(std::vector<std::string>& notes) const {
    const std::vector<std::int64_t> counts = column_.row_counts();
    std::map<std::string, std::int64_t> rows;  // The number of rows with each spelling.
    for (std::size_t n = 0; n < counts.size(); ++n) {
      for (const std::string& name : names_in_value(n)) {
        rows[name] += counts[n];
        check_name_count(column_, rows.size());
      }
    }
    // The spellings of each `class_key`.
    std::map<std::string, std::map<std::string, std::int64_t>> spellings;
    for (const auto& [name, count] : rows)
      spellings[class_key(name)][with_plain_spaces(name)] += count;
    std::map<std::string, std::string> sorted;
    std::vector<std::string> merged;
    for (const auto& entry : spellings) {
      const auto& own = entry.second;
      // Among equally common spellings the last is taken, which is the one in lower case.
      const std::string& name =
          std::ranges::max_element(own.rbegin(), own.rend(), {}, [](auto& each) {
            return each.second;
          })->first;
      sorted.emplace(composed(name), name);
      for (const auto& other : own) {
        if (other.first != name) merged.push_back(fmt::format("'{}' as '{}'", other.first, name));
      }
    }
    if (!merged.empty())
      notes.push_back("Other spellings of a class are read as its commonest: " +
                      list_of(merged, 5));
    std::vector<std::string> classes;
    classes.reserve(sorted.size());
    for (const auto& entry : sorted) classes.push_back(entry.second);
    return classes;
  }

  const Column& column_;
  const std::vector<std::string>& known_;
  bool are_tags_;
  std::string marks_;
  /// The `spelling_key` of each label without a line break.
  std::optional<std::set<std::string>> unbroken_tags_;
  bool has_plus_ = false;
  bool has_codes_ = false;
};

/// Reads multi-hot cells such as "[1, 0, 0]". The classes are named by their positions, from 0.
TableTargets read_flag_lists(const Column& column, std::size_t length,
                             const std::vector<std::string>& known) {
  check_name_count(column, length);
  TableTargets targets{known, {}, {}};
  for (std::size_t c = known.size(); c < length; ++c) targets.classes.push_back(std::to_string(c));
  std::vector<RowTargets> by_value(column.value_count());
  for (std::size_t n = 0; n < by_value.size(); ++n) {
    const std::vector<bool> flags = flags_in(column.value(n));
    if (flags.empty()) by_value[n].gap = column.index();
    for (std::int32_t c = 0; c < std::ssize(flags); ++c) {
      if (flags[c]) by_value[n].classes.push_back(c);
    }
  }
  targets.rows.reserve(column.row_values().size());
  for (const std::uint32_t n : column.row_values()) targets.rows.push_back(by_value[n]);
  return targets;
}

/// Returns the column for each class: the one with its name, or else the next column that matches
/// no class.
std::vector<const Column*> in_order_of(const std::vector<std::string>& classes,
                                       const std::vector<Column>& columns) {
  const SpellingIndex index(classes);
  std::vector<const Column*> ordered(classes.size());
  std::vector<const Column*> rest;
  for (const Column& column : columns) {
    const std::optional<std::int32_t> named = index.find(column.name());
    (named && ordered[*named] == nullptr ? ordered[*named] : rest.emplace_back()) = &column;
  }
  auto next = rest.begin();
  for (const Column*& column : ordered) column = column != nullptr ? column : *next++;
  return ordered;
}

/// Reads one column for each class, which holds a regression target, or else whether the image has
/// the class.
TableTargets read_columns(const std::vector<Column>& columns, bool are_quantities,
                          const std::vector<std::string>& known) {
  TableTargets targets{known.empty() ? column_names(columns) : known, {}, {}};
  if (targets.classes.size() != columns.size()) {
    fail("the targets are {}, but the model's are {}", list_of(column_names(columns)),
         list_of(known));
  }
  targets.rows.assign(columns[0].row_values().size(),
                      {.numbers = std::vector<double>(are_quantities ? columns.size() : 0)});
  std::int32_t label = 0;
  for (const Column* column : in_order_of(targets.classes, columns)) {
    const std::optional<std::vector<double>> values =
        are_quantities ? column->numbers() : column->flags();
    if (!values) {
      column->refuse(*column->find([](auto& cell) { return !flag_of(cell) && !is_blank(cell); }),
                     "but a tag is 0 or 1. Choose the columns with --target");
    }
    for (std::size_t row = 0; row < targets.rows.size(); ++row) {
      const double value = (*values)[column->row_values()[row]];
      RowTargets& own = targets.rows[row];
      if (std::isnan(value) && !own.gap) own.gap = column->index();
      if (are_quantities) own.numbers[label] = value;
      if (!are_quantities && value == 1) own.classes.push_back(label);
    }
    ++label;
  }
  return targets;
}

}  // namespace

TableTargets read_targets(const std::vector<Column>& columns, TargetKind kind,
                          const std::vector<std::string>& known) {
  if (kind == TargetKind::Values) return read_columns(columns, /*are_quantities=*/true, known);
  const Column& first = columns[0];
  const auto has_flags = [](const Column& column) { return column.flags().has_value(); };
  if (kind == TargetKind::Label && columns.size() > 1 && !std::ranges::all_of(columns, has_flags)) {
    fail("classes come from one column; choose among {} with --target",
         list_of(column_names(columns)));
  }
  TableTargets targets;
  if (columns.size() > 1 || (kind == TargetKind::Tags && known.size() <= 1 && has_flags(first))) {
    targets = read_columns(columns, /*are_quantities=*/false, known);
  } else if (const std::size_t length = flag_list_length(first);
             length > 0 &&
             (known.empty() || (known.size() == length && flags_in(known[0]).size() < 2))) {
    targets = read_flag_lists(first, length, known);
  } else {
    targets = NameReader(first, kind, known).read();
  }
  for (std::size_t row = 0; kind == TargetKind::Label && row < targets.rows.size(); ++row) {
    if (const RowTargets& own = targets.rows[row]; !own.gap && own.classes.size() != 1) {
      fail("{} marks {} classes, and not one; give --task multilabel",
           first.table().place(first.table().rows[row]), own.classes.size());
    }
  }
  return targets;
}

}  // namespace linnet::data
