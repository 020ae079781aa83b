// A libFuzzer target: any bytes give either an Error or valid targets for each row of a table. The
// first byte chooses the separator and the kind of target, and a cell names an image if it has a
// file's extension.
#include <linnet/error.h>

#include <cmath>
#include <cstdlib>
#include <string>

#include "vision/data/table/column_roles.h"
#include "vision/data/table/table_parts.h"
#include "vision/data/table/table_targets.h"

namespace {

using namespace linnet::data;

bool is_valid(const RowTargets& row, TargetKind kind, std::size_t classes) {
  if (row.gap) return true;
  const auto is_class = [&](std::int32_t label) {
    return static_cast<std::size_t>(label) < classes;
  };
  const auto is_finite = [](double number) { return std::isfinite(static_cast<float>(number)); };
  return std::ranges::all_of(row.classes, is_class) &&
         std::ranges::all_of(row.numbers, is_finite) &&
         row.numbers.size() == (kind == TargetKind::Values ? classes : 0) &&
         (kind != TargetKind::Label || row.classes.size() == 1);
}

void read_table(std::string_view text, char separator, std::optional<TargetKind> given) {
  Table table(parse_rows(text, separator), separator, 0, ends_in_extension);
  for (TableRow& row : table.rows) row.image = row[0];
  const OpenOptions options = {.targets = {.kind = given}};
  const SplitColumns split = obey_split_column(table, options, /*is_alone=*/true);
  std::vector<Column> columns;
  for (std::size_t c = 1; c < table.header().size(); ++c) {
    if (std::ranges::count(split.found, c) == 0) columns.emplace_back(table, c);
  }
  const TargetColumns chosen = choose_targets(columns, table, options);
  choose_group(columns, chosen.columns, options);
  const TargetKind kind = given ? *given : kind_of_columns(chosen);
  const TableTargets targets = read_targets(chosen.columns, kind, {});
  if (targets.rows.size() != table.rows.size()) std::abort();
  for (const RowTargets& row : targets.rows) {
    if (!is_valid(row, kind, targets.classes.size())) std::abort();
  }
  // Scoring a model reads the cells again, with its classes.
  if (read_targets(chosen.columns, kind, targets.classes).classes != targets.classes) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  constexpr char kSeparators[] = {',', ';', '\t', ' '};
  constexpr std::optional<TargetKind> kKinds[] = {
      {}, TargetKind::Label, TargetKind::Tags, TargetKind::Values};
  if (size == 0) return 0;
  try {
    read_table({reinterpret_cast<const char*>(bytes) + 1, size - 1}, kSeparators[bytes[0] % 4],
               kKinds[bytes[0] / 4 % 4]);
  } catch (const linnet::Error&) {
    // Refusing bad input is right.
  }
  return 0;
}
