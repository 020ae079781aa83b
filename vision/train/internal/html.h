#pragma once

#include <linnet/image.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The parts that a report is drawn with. Each takes plain text, unless it says otherwise.
namespace linnet::html {

/// Returns a whole page around `body`, which is HTML.
std::string page(std::string_view title, std::string_view body);

std::string escape(std::string_view text);

struct Series {
  std::string name = {};
  std::vector<std::pair<double, double>> points = {};
  bool has_line = true;
  bool has_dots = true;
};

/// A titled section, to go into a `row`.
std::string plot(std::string_view title, std::string_view x_name,
                 const std::vector<Series>& series);
/// Of sections, side by side where there is room.
std::string row(std::string_view sections);

/// Returns a titled section, to go into a `row`. `heads` and `rows` are HTML cells. Of many rows
/// only the first show, and a click opens the rest.
std::string table(std::string_view title, std::string_view heads,
                  const std::vector<std::string>& rows);
/// Returns a table's cell for the name of a class.
std::string name_cell(std::string_view name);
/// Returns a table's cell with a bar that is filled to a share from 0 to 1.
std::string bar_cell(double share);

/// For a `gallery`. The caption is HTML, and the file's name follows it.
std::string figure(const data::Image& image, const std::string& path, std::string_view caption);
std::string gallery(std::string_view title, std::string_view figures, bool is_wide = false);

}  // namespace linnet::html
