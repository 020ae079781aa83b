#include "vision/data/formats/yolo_rows.h"

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/data/internal/text.h"

namespace linnet::data {
namespace {

constexpr std::size_t kMostNumbersInARow = 1 << 16;

std::vector<double> numbers_in_row(std::string_view row) {
  std::vector<double> numbers;
  while (!row.empty()) {
    const std::size_t end = std::min(row.find_first_of(" \t"), row.size());
    if (numbers.size() == kMostNumbersInARow)
      fail("it has more than {} numbers", kMostNumbersInARow);
    if (end > 0) numbers.push_back(parse_coordinate(std::string(row.substr(0, end))));
    row.remove_prefix(std::min(end + 1, row.size()));
  }
  return numbers;
}

void add_yolo_row(const std::string& row, std::size_t keypoint_numbers, std::int64_t line,
                  AnnotatedImage& image) {
  const std::vector<double> numbers = numbers_in_row(row);
  // One extra number is a prediction's score.
  const bool is_box = numbers.size() == 5 + keypoint_numbers ||
                      numbers.size() == 6 + keypoint_numbers || numbers.size() == 5;
  if (!is_box && (keypoint_numbers > 0 || numbers.size() < 7 || numbers.size() % 2 == 0)) {
    fail("it has {} numbers, but needs a class, x, y, width and height{}", numbers.size(),
         keypoint_numbers > 0 ? fmt::format(", and {} for its keypoints", keypoint_numbers)
         : numbers.size() > 6 ? ". Keypoints need a kpt_shape in data.yaml"
                              : "");
  }
  const bool is_class = numbers[0] == std::floor(numbers[0]) && numbers[0] >= 0;
  const std::int64_t label = is_class ? static_cast<std::int64_t>(numbers[0]) : -1;
  std::string place =
      fmt::format("line {}, of class {}", line, row.substr(0, row.find_first_of(" \t")));
  if (!is_box)
    return image.add({{polygon_of({numbers.begin() + 1, numbers.end()})}}, label, std::move(place));
  image.add({{numbers[1] - numbers[3] / 2, numbers[2] - numbers[4] / 2, numbers[1] + numbers[3] / 2,
              numbers[2] + numbers[4] / 2, label},
             std::move(place)});
}

}  // namespace

void parse_yolo_rows(std::string_view text, std::size_t keypoint_numbers, AnnotatedImage& image) {
  for (std::int64_t line = 1; !text.empty(); ++line) {
    const std::string row = take_line(text);
    try {
      if (!row.empty() && !row.starts_with('#')) add_yolo_row(row, keypoint_numbers, line, image);
    } catch (const Error& error) {
      fail("line {}: {}", line, error.what());
    }
  }
}

bool looks_like_keypoints(const Polygon& polygon) {
  // How far from the centre a keypoint may lie, as a share of the box's size.
  constexpr double kMargin = 0.6;
  const Point centre = polygon[0];
  const Point size = polygon[1];
  const auto is_inside = [&](double x, double y) {
    const bool is_hidden = x == 0 && y == 0;
    return is_hidden || (std::abs(x - centre.x) <= kMargin * size.x &&
                         std::abs(y - centre.y) <= kMargin * size.y);
  };
  const bool fits_frame =
      std::abs(centre.x - 0.5) + size.x / 2 < 0.51 && std::abs(centre.y - 0.5) + size.y / 2 < 0.51;
  // A third number, which says whether the point is visible, is 2 for most.
  const bool has_visibility =
      polygon.size() > 3 && std::any_of(polygon.begin() + 3, polygon.end(),
                                        [](Point point) { return point.x == 2 || point.y == 2; });
  return fits_frame &&
         (has_visibility || std::all_of(polygon.begin() + 2, polygon.end(),
                                        [&](Point point) { return is_inside(point.x, point.y); }));
}

}  // namespace linnet::data
