#pragma once

#include <linnet/image.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The parts that a report is drawn with. Each takes plain text, unless it says otherwise.
namespace linnet::html {

/// Everything up to and with <body>.
std::string_view page_start();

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

/// For a `gallery`. The caption is HTML, and the file's name follows it.
std::string figure(const data::Image& image, const std::string& path, std::string_view caption);
std::string gallery(std::string_view title, std::string_view figures, bool is_wide = false);

}  // namespace linnet::html
