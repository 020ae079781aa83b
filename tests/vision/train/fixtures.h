#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <linnet/linnet.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace linnet::fixtures {

using Counts2d = std::vector<std::vector<std::int64_t>>;
inline Counts2d dense_confusion(const TaskScores& scores) {
  return {scores.confusion.begin(), scores.confusion.end()};
}

namespace fs = std::filesystem;

/// A folder that is removed with all it holds.
class Scratch {
 public:
  Scratch() {
    std::string pattern = (fs::temp_directory_path() / "linnet-XXXXXX").string();
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
    path_ = pattern;
  }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

inline std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

inline void put_file(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

inline void put_png(const fs::path& path, const data::Image& image) {
  const std::vector<std::uint8_t> bytes = data::encode_png(image);
  put_file(path, std::string(bytes.begin(), bytes.end()));
}

template <typename... Parts>
auto throws_with(const Parts&... parts) {
  return ::testing::ThrowsMessage<Error>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

inline bool same_values(const nn::TensorMap& left, const nn::TensorMap& right) {
  return std::equal(
      left.begin(), left.end(), right.begin(), right.end(), [](const auto& a, const auto& b) {
        return a.first == b.first &&
               a.second.template to_vector<double>() == b.second.template to_vector<double>();
      });
}

/// 8x8 grey noise that is brighter the higher its label, from 0 to 2.
inline data::Image shade(std::int64_t label, std::int64_t index) {
  Generator generator(7, label, index);
  data::Image image(8, 1);
  for (std::uint8_t& value : image.values()) value = 20 + 80 * label + generator.below(50);
  return image;
}

/// A user's own dataset, of dark and light images in turn.
inline data::Dataset shades(std::int64_t count, std::int64_t first = 0) {
  data::Source source{.classes = {"dark", "light"},
                      .read = [=](std::int64_t index) { return shade(index % 2, first + index); }};
  for (std::int64_t index = 0; index < count; ++index) source.labels.push_back(index % 2);
  return data::Dataset(source);
}

inline void put_shades(const fs::path& folder, const std::vector<std::string>& classes,
                       int per_class) {
  for (std::int64_t label = 0; label < std::ssize(classes); ++label) {
    for (int index = 0; index < per_class; ++index) {
      put_png(folder / classes[label] / fmt::format("{}-{}.png", label, index),
              shade(label, index));
    }
  }
}

/// A user's own network, with batch norm and dropout: all that has state to lose.
struct TinyNet : nn::Module {
  explicit TinyNet(std::int64_t classes)
      : conv(child("conv", nn::Conv2d(1, 4, 3, {.bias = false}))),
        norm(child("norm", nn::BatchNorm(4))),
        drop(child("drop", nn::Dropout(0.1))),
        head(child("head", nn::Linear(4, classes))) {}

  Tensor forward(const Tensor& x) override {
    return head(drop(global_avg_pool(relu(norm(conv(x))))));
  }

  nn::Conv2d& conv;
  nn::BatchNorm& norm;
  nn::Dropout& drop;
  nn::Linear& head;
};

inline std::shared_ptr<TinyNet> tiny_net(std::int64_t classes = 2) {
  manual_seed(1);
  return std::make_shared<TinyNet>(classes);
}

/// On `shades(40)`, three epochs of four steps.
inline TrainOptions tiny_run(const fs::path& out = {}) {
  return {.network = tiny_net(),
          .preprocessing = {.size = 8},
          .augment = data::Augment::Flips,
          .epochs = 3,
          .batch_size = 8,
          .lr = 0.1,
          .out = out};
}

}  // namespace linnet::fixtures
