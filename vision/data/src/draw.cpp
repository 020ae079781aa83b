#include <linnet/dataset.h>
#include <stb_easy_font.h>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/data/internal/colours.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr std::int64_t kPixelsForEachStroke = 800;
constexpr std::size_t kMostLetters = 40;

void fill_box(Image& image, const BoundingBox& area, const Colour& colour) {
  const BoundingBox box = clipped(area, {image.size(), 0, 0});
  for (auto y = std::llround(box.top); y < std::llround(box.bottom); ++y) {
    for (auto x = std::llround(box.left); x < std::llround(box.right); ++x) {
      std::ranges::copy(colour, &image.values()[3 * (y * image.width() + x)]);
    }
  }
}

/// Writes text on a coloured plate above the box, or inside the box if that is at the top of the
/// image.
void write_caption(Image& image, const BoundingBox& box, std::string text, const Colour& colour,
                   double scale) {
  std::erase_if(text, [](char byte) { return (byte & 0xC0) == 0x80; });
  std::ranges::replace_if(
      text, [](char byte) { return byte < ' ' || byte > '~'; }, '?');
  text.resize(std::min(text.size(), kMostLetters));
  const double width = scale * (stb_easy_font_width(text.data()) + 3);
  const double height = scale * 11;
  const double left =
      std::max(0.0, std::min(std::round(box.left), static_cast<double>(image.width()) - width));
  const double top = std::max(0.0, std::round(box.top) - height);
  fill_box(image, {left, top, left + width, top + height}, colour);

  const int ink = colour[0] + 2 * colour[1] > 330 ? 0 : 255;
  // Each quad is four corners of x, y and two unused values.
  std::vector<std::array<float, 16>> quads(16 * text.size());
  quads.resize(stb_easy_font_print(2, 2, text.data(), nullptr, quads.data(),
                                   static_cast<int>(quads.size() * sizeof(quads[0]))));
  for (const auto& quad : quads) {
    fill_box(image,
             {left + scale * quad[0], top + scale * quad[1], left + scale * quad[8],
              top + scale * quad[9]},
             {ink, ink, ink});
  }
}

}  // namespace

Image to_draw_on(const Image& image) {
  if (has_bands(image.channels())) return to_draw_on(visible_channels(image));
  Image result(image.size(), 3);
  with_value_type(image, [&]<typename T>(T) {
    const std::span<const T> values = image.values<T>();
    const auto [low, high] =
        sizeof(T) == 1 ? std::ranges::minmax_result<T>{0, 255} : std::ranges::minmax(values);
    std::uint8_t* out = result.values().data();
    for (const T value : values) {
      out = std::fill_n(out, 3 / image.channels(), (value - low) * 255 / std::max(high - low, 1));
    }
  });
  return result;
}

Image draw_boxes(const Image& image, const std::vector<BoundingBox>& boxes,
                 const std::vector<std::string>& classes) {
  check_not_empty("draw_boxes", image);
  Image result = to_draw_on(image);
  const auto stroke =
      static_cast<double>(ceil_div(std::max(image.height(), image.width()), kPixelsForEachStroke));
  const auto colour_of = [](const BoundingBox& box) {
    return box.kind == BoxKind::Object ? class_colour(box.label) : kIgnoredColour;
  };
  for (const BoundingBox& box : boxes) {
    const auto [left, top, right, bottom] = std::array{box.left, box.top, box.right, box.bottom};
    if (!std::isfinite(left + top + right + bottom)) fail("draw_boxes: a box is not finite");
    for (const BoundingBox& edge : {BoundingBox{left, top, right, top},
                                    {left, bottom, right, bottom},
                                    {left, top, left, bottom},
                                    {right, top, right, bottom}}) {
      fill_box(result,
               {edge.left - stroke, edge.top - stroke, edge.right + stroke, edge.bottom + stroke},
               colour_of(box));
    }
  }
  for (const BoundingBox& box : boxes) {
    if (box.label < 0 || box.label >= std::ssize(classes)) continue;
    const std::string score = box.score < 1 ? fmt::format(" {:.0f}%", 100 * box.score) : "";
    write_caption(result, box, classes[box.label] + score, colour_of(box), stroke);
  }
  return result;
}

}  // namespace linnet::data
