#include <fmt/format.h>
#include <linnet/prediction_table.h>
#include <linnet/text.h>

namespace linnet {
namespace {

std::string csv_text(const std::string& name) {
  std::string text = data::printable(name);
  // A spreadsheet may trim spaces before it looks for a formula.
  const std::size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos &&
      std::string_view("=+-@").find(text[first]) != std::string_view::npos)
    text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

}  // namespace

std::string csv_line(const std::vector<TableCell>& cells) {
  std::string line;
  for (const TableCell& cell : cells) {
    if (&cell != &cells.front()) line += ',';
    const double* const number = std::get_if<double>(&cell);
    line +=
        number != nullptr ? fmt::format("{:.9g}", *number) : csv_text(std::get<std::string>(cell));
  }
  return line + '\n';
}

}  // namespace linnet
