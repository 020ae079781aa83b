#pragma once

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {

/// 1 in a square whose place and side follow from the index, 0 elsewhere, and ignored at first.
inline data::Image square_mask(std::int64_t index, std::int64_t side = 16) {
  Generator generator(3, index);
  const std::int64_t size = 4 + 2 * (index % 4);
  const std::int64_t top = generator.below(side - size);
  const std::int64_t left = generator.below(side - size);
  data::Image mask(side, 1);
  for (std::int64_t y = top; y < top + size; ++y)
    std::fill_n(&mask.values()[y * side + left], size, 1);
  if (mask.values()[0] == 0) mask.values()[0] = data::kIgnoredPixel;
  return mask;
}

/// That square, light on dark noise.
inline data::Image square_image(std::int64_t index, std::int64_t side = 16) {
  Generator generator(4, index);
  data::Image image = square_mask(index, side);
  for (std::uint8_t& value : image.values()) value = (value == 1 ? 190 : 10) + generator.below(50);
  return image;
}

inline double square_weight(std::int64_t index) {
  return 1000 + 50 * static_cast<double>(index % 4);
}

inline data::BoundingBox square_box(std::int64_t index, std::int64_t side = 16) {
  const data::Image mask = square_mask(index, side);
  const std::int64_t first = std::ranges::find(mask.values(), 1) - mask.values().begin();
  const std::int64_t row = first / side;
  const auto top = static_cast<double>(row), left = static_cast<double>(first % side);
  const auto size = static_cast<double>(4 + 2 * (index % 4));
  return {left, top, left + size, top + size};
}

/// Those images, with their masks, their boxes, two tags for the size, or a weight that grows with
/// it.
inline data::Dataset squares(data::TargetKind kind, std::int64_t count = 40) {
  data::Source source{.classes = {"big", "huge"},
                      .read = [](std::int64_t i) { return square_image(i); },
                      .target_kind = kind,
                      .read_mask = [](std::int64_t i) { return square_mask(i); }};
  if (kind == data::TargetKind::Values) source.classes = {"grams"};
  if (kind == data::TargetKind::Mask) source.classes = {"ground", "square"};
  if (kind == data::TargetKind::Boxes) source.classes = {"square"};
  for (std::int64_t i = 0; i < count; ++i) {
    source.names.push_back(std::to_string(i));
    if (kind == data::TargetKind::Boxes) source.boxes.push_back({square_box(i)});
    if (kind == data::TargetKind::Values) source.values.push_back({square_weight(i)});
    if (kind == data::TargetKind::Tags)
      source.values.push_back({i % 4 > 1 ? 1.0 : 0, i % 4 > 2 ? 1.0 : 0});
  }
  return data::Dataset(source);
}

/// The same as images/, masks/ and table.csv.
inline void put_squares(const fs::path& folder, int count) {
  std::string table = "image,grams,tags\n";
  for (int i = 0; i < count; ++i) {
    put_png(folder / fmt::format("images/{}.png", i), square_image(i));
    put_png(folder / fmt::format("masks/{}.png", i), square_mask(i));
    table += fmt::format("images/{}.png,{},{}\n", i, square_weight(i),
                         i % 4 > 2   ? "big;huge"
                         : i % 4 > 1 ? "big"
                                     : "");
  }
  put_file(folder / "table.csv", table);
}

/// The same as images/ and YOLO's labels/.
inline void put_square_boxes(const fs::path& folder, int count) {
  for (int i = 0; i < count; ++i) {
    const data::BoundingBox box = square_box(i);
    put_png(folder / fmt::format("images/{}.png", i), square_image(i));
    put_file(folder / fmt::format("labels/{}.txt", i),
             fmt::format("0 {} {} {} {}", (box.left + box.right) / 32, (box.top + box.bottom) / 32,
                         (box.right - box.left) / 16, (box.bottom - box.top) / 16));
  }
  put_file(folder / "classes.txt", "square");
}

/// One map, at a stride of 8.
struct TinyBackbone : nn::Backbone {
  TinyBackbone() : Backbone(16) {
    add_stage(child("stem", nn::Sequential(nn::Conv2d(1, 16, 16, {.stride = 8, .padding = 4}),
                                           nn::BatchNorm(16), nn::ReLU())),
              8, 16);
  }
  Tensor embed(const Tensor& x) override { return global_avg_pool(last_map(x)); }
  Tensor forward(const Tensor& x) override { return embed(x); }
};

/// A short run of a network that suits `squares(kind)`.
inline TrainOptions squares_run(data::TargetKind kind, const fs::path& out = {}) {
  TrainOptions options = tiny_run(out);
  options.preprocessing = {};
  options.epochs = 6;
  options.network = tiny_net(kind == data::TargetKind::Values ? 1 : 2);
  if (kind == data::TargetKind::Mask) {
    options.network = std::make_shared<nn::Sequential>(nn::Conv2d(1, 4, 1), nn::BatchNorm(4),
                                                       nn::ReLU(), nn::Conv2d(4, 2, 1));
  }
  if (kind == data::TargetKind::Boxes) {
    options.network = std::make_shared<nn::Detector>(std::make_unique<TinyBackbone>(), 1, 16);
    options.epochs = 25;
    options.lr = 0.02;
  }
  return options;
}

}  // namespace linnet::fixtures
