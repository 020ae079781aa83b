#include "vision/data/table/column_roles.h"

#include <set>

#include "core/internal/check.h"
#include "vision/data/internal/names.h"
#include "vision/data/src/parts.h"

namespace linnet::data {
namespace {

/// More columns than this are not compared with each other, which takes a pass for each pair.
constexpr std::size_t kMostComparedColumns = 8;

enum class ColumnRole {
  Target,
  Unused,     ///< An empty column, row numbers or remarks.
  Id,         ///< An ID such as camera_id.
  ClassId,    ///< A class's ID, such as category_id.
  Subject,    ///< A column such as patient, which could be a group or a target.
  SubjectId,  ///< A group's ID, such as patient_id.
};

bool is_word_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// Returns whether the word names something that several images may show or come from.
bool is_subject_word(std::string_view word) {
  return is_word_among(word, {"patient", "subject", "participant", "individual", "case", "study",
                              "series", "session", "video", "clip", "slide", "specimen", "group"});
}

/// Returns whether a column numbers its rows: its cells are distinct whole numbers, which with
/// `must_rise` are also in rising order.
bool counts_rows(const Column& column, bool must_rise) {
  if (column.value_count() != column.row_values().size()) return false;
  for (std::size_t n = 0; n < column.value_count(); ++n) {
    const auto rank = [&](std::size_t at) {
      return std::pair(column.value(at).size(), column.value(at));
    };
    if (!are_numbers({column.value(n)}) || (must_rise && n > 0 && rank(n) < rank(n - 1)))
      return false;
  }
  return true;
}

ColumnRole role_by_id_name(const std::string& name, std::vector<std::string> words) {
  if (words.size() == 1 && words[0].ends_with("id")) {
    const std::string stem = words[0].substr(0, words[0].size() - 2);
    if (is_subject_word(stem) || is_word_among(stem, {"p", "image", "class", "label", "lesion"}))
      words = {stem == "p" ? "patient" : stem, "id"};
  }
  const bool has_subject = std::ranges::any_of(words, [](const std::string& word) {
    return is_subject_word(word) || is_word_among(word, {"person", "lesion", "scene", "sequence"});
  });
  const bool is_id = words[0] == "id" || is_word_among(words.back(), {"id", "uid", "uuid", "guid"});
  if (has_subject && words.size() == 2 &&
      is_word_among(words[1], {"no", "nr", "num", "number", "name", "code"})) {
    return ColumnRole::SubjectId;
  }
  if (!is_id) return ColumnRole::Target;
  if (words[0] != "id" && is_named_like_classes(name)) return ColumnRole::ClassId;
  return has_subject ? ColumnRole::SubjectId : ColumnRole::Id;
}

ColumnRole role_of_column(const Column& column) {
  const std::vector<std::string> words = words_of(column.name());
  const std::string name = fmt::format("{}", fmt::join(words, " "));
  if (!column.find([](const std::string& cell) { return !cell.empty(); }) ||
      column.name().empty() || name.starts_with("unnamed ")) {
    return ColumnRole::Unused;
  }
  // These names may also be targets: "NO" may be a gas, and "index" a measurement.
  if (column.name() == "#" || is_word_among(name, {"no", "nr", "index", "idx", "row"}))
    return counts_rows(column, name == "no") ? ColumnRole::Unused : ColumnRole::Target;
  if (words.empty()) return ColumnRole::Target;
  if (const ColumnRole role = role_by_id_name(column.name(), words); role != ColumnRole::Target)
    return role;
  if (is_word_among(name, {"fold", "kfold"})) return ColumnRole::Unused;
  if (column.flags()) return ColumnRole::Target;
  if (is_subject_word(name)) return ColumnRole::Subject;
  const bool is_text =
      is_word_among(words.back(), {"remark", "remarks", "note", "notes", "comment", "comments",
                                   "description", "caption", "url", "license", "licence"});
  const bool is_bookkeeping = is_word_among(
      name, {"date", "timestamp", "created at", "updated at", "annotator", "lead time"});
  return is_bookkeeping || (is_text && !column.looks_numeric()) ? ColumnRole::Unused
                                                                : ColumnRole::Target;
}

/// Returns whether a column only numbers the classes that one of the others names.
bool numbers_one_of(const Column& column, const std::vector<Column>& others) {
  return others.size() <= kMostComparedColumns &&
         std::ranges::any_of(others, [&](const Column& other) {
           return !other.looks_numeric() && column.determines(other) && other.determines(column);
         });
}

std::vector<Column> usual_targets(const std::vector<Column>& columns,
                                  std::optional<std::size_t> group) {
  std::vector<ColumnRole> roles(columns.size());
  std::ranges::transform(columns, roles.begin(), role_of_column);
  const auto with_roles = [&](const auto& test) {
    std::vector<Column> chosen;
    for (std::size_t c = 0; c < columns.size(); ++c) {
      if (columns[c].index() != group && test(c)) chosen.push_back(columns[c]);
    }
    return chosen;
  };
  std::vector<Column> plain =
      with_roles([&](std::size_t c) { return roles[c] == ColumnRole::Target; });
  if (std::ranges::count(roles, ColumnRole::ClassId) > 0) {
    return with_roles([&](std::size_t c) {
      return roles[c] == ColumnRole::Target ||
             (roles[c] == ColumnRole::ClassId && !numbers_one_of(columns[c], plain));
    });
  }
  if (!plain.empty()) return plain;
  return with_roles([&](std::size_t c) { return roles[c] == ColumnRole::Subject; });
}

/// Returns whether a column has several values, and different images share at least one of them.
bool is_shared_by_images(const Column& column) {
  std::vector<const std::string*> images(column.value_count());
  bool is_shared = false;
  for (std::size_t row = 0; row < column.row_values().size() && !is_shared; ++row) {
    const std::uint32_t n = column.row_values()[row];
    const std::string& image = column.table().rows[row].image;
    is_shared = images[n] != nullptr && *images[n] != image && !is_missing(column.value(n));
    images[n] = &image;
  }
  return is_shared && column.value_count() > 1;
}

/// Returns the column whose groups contain those of all the others, as patients contain their
/// studies, or null if there is none.
const Column* coarsest_of(const std::vector<const Column*>& columns) {
  if (columns.size() > kMostComparedColumns) return nullptr;
  const auto found = std::ranges::find_if(columns, [&](const Column* outer) {
    return std::ranges::all_of(columns,
                               [&](const Column* inner) { return inner->determines(*outer); });
  });
  return found == columns.end() ? nullptr : *found;
}

std::optional<std::size_t> given_group(const Table& table, const OpenOptions& options) {
  const std::string& name = options.targets.group_column;
  if (name.empty() || name == "none") return {};
  // A model may be scored on a table that lacks the groups it was trained with.
  return options.classes.empty() ? table.column(name, "--group") : table.find_column(name);
}

}  // namespace

TargetColumns choose_targets(const std::vector<Column>& columns, const Table& table,
                             const OpenOptions& options) {
  const std::vector<std::string>& given = options.targets.columns;
  TargetColumns targets{usual_targets(columns, given_group(table, options))};
  targets.are_among_counts =
      targets.columns.size() >= 3 && std::ranges::all_of(targets.columns, &Column::looks_numeric);
  // If the model's table or this one has no header, the names of the columns mean nothing, so they
  // are matched by order.
  const bool go_by_order = !options.classes.empty() && !given.empty() &&
                           !table.find_column(given[0]) && given.size() == targets.columns.size() &&
                           (!table.has_header() || given[0].starts_with("column "));
  if (go_by_order) return targets;
  if (given.empty()) {
    if (options.targets.kind != TargetKind::Values && !columns.empty())
      refuse_boxes_and_masks(columns);
    if (targets.columns.empty()) {
      fail(
          "none of the columns {} seems to hold targets. Name one with --target, and give --task "
          "if it holds class numbers",
          list_of(table.header()));
    }
    // `find_column` throws if two targets have the same name.
    for (const Column& column : targets.columns) table.find_column(column.name());
    return targets;
  }
  targets.columns.clear();
  std::set<std::size_t> taken;
  for (const std::string& name : given) {
    const std::size_t index = table.column(name, "--target");
    if (taken.insert(index).second) targets.columns.emplace_back(table, index);
  }
  return targets;
}

std::optional<std::size_t> choose_group(const std::vector<Column>& columns,
                                        const std::vector<Column>& targets,
                                        const OpenOptions& options) {
  constexpr std::size_t kFewestGroups = 5;
  if (!options.targets.group_column.empty()) return given_group(targets[0].table(), options);
  std::set<std::size_t> taken;
  for (const Column& target : targets) taken.insert(target.index());
  std::vector<const Column*> subjects;
  std::vector<const Column*> ids;
  for (const Column& column : columns) {
    const ColumnRole role =
        taken.contains(column.index()) ? ColumnRole::Target : role_of_column(column);
    const bool is_subject = role == ColumnRole::Subject || role == ColumnRole::SubjectId;
    if ((!is_subject && role != ColumnRole::Id) || !is_shared_by_images(column)) continue;
    if (is_subject || !numbers_one_of(column, targets))
      (is_subject ? subjects : ids).push_back(&column);
  }
  const std::vector<const Column*>& candidates = subjects.empty() ? ids : subjects;
  if (candidates.empty()) return {};
  // A handful of values are more likely sites or cameras than subjects, so they are not taken as
  // groups unasked.
  if (const Column* group = coarsest_of(candidates);
      group != nullptr &&
      (group->value_count() >= kFewestGroups || role_of_column(*group) == ColumnRole::SubjectId)) {
    return group->index();
  }
  if (!options.classes.empty()) return {};
  std::vector<std::string> names(candidates.size());
  std::ranges::transform(candidates, names.begin(), &Column::name);
  fail(
      "several images share the values of {}. To keep such images on one side of the split, give "
      "--group and a column's name; otherwise give --group none",
      list_of(names));
}

}  // namespace linnet::data
