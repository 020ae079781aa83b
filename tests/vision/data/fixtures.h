#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <linnet/loader.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <set>
#include <string>
#include <vector>

namespace linnet::data {

namespace fs = std::filesystem;
using File = std::vector<std::uint8_t>;
using Numbers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the Error that `action` throws.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_ERROR(statement, text) EXPECT_THAT(error_of([&] { statement; }), HasSubstr(text))

inline File bytes_of(std::string_view text) { return {text.begin(), text.end()}; }

inline File read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline File first_bytes(File file, std::size_t count) {
  file.resize(count);
  return file;
}

/// Removes itself at the end of the test.
class TempFolder {
 public:
  TempFolder() {
    std::string name = testing::TempDir() + "linnet-data-XXXXXX";
    path = mkdtemp(name.data());
  }
  TempFolder(const TempFolder&) = delete;
  ~TempFolder() { fs::remove_all(path); }

  fs::path write(const fs::path& name, const File& bytes) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream(path / name, std::ios::binary)
        .write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    return path / name;
  }

  fs::path path;
};

inline Image flat_image(Size2d size, int channels, std::uint8_t level) {
  Image image(size, channels);
  std::fill(image.values().begin(), image.values().end(), level);
  return image;
}

inline Image noise_image(Size2d size, int channels, std::uint64_t seed) {
  Image image(size, channels);
  Generator generator(seed);
  for (std::uint8_t& value : image.values()) value = generator.below(256);
  return image;
}

inline std::vector<int> levels_of(const Image& image) {
  return {image.values().begin(), image.values().end()};
}

/// Of an input that was not normalised, in the order [N, C, H, W].
inline std::vector<int> levels_of(const Tensor& input) {
  std::vector<int> levels;
  for (const float value : input.to_vector<float>()) {
    levels.push_back(static_cast<int>(std::lround(value * 255)));
  }
  return levels;
}

inline double mean_difference(const Image& a, const Image& b) {
  if (a.size() != b.size() || a.channels() != b.channels()) return 255;
  const std::span<const std::uint8_t> first = a.values();
  const std::span<const std::uint8_t> second = b.values();
  double total = 0;
  for (std::size_t i = 0; i < first.size(); ++i) total += std::abs(first[i] - second[i]);
  return total / static_cast<double>(first.size());
}

/// Images that all differ, with labels that go round the classes.
inline Dataset noise_dataset(std::int64_t count, Size2d size, int channels) {
  Source source{.classes = {"a", "b"},
                .read = [=](std::int64_t i) { return noise_image(size, channels, i); }};
  for (std::int64_t i = 0; i < count; ++i) source.labels.push_back(i % 2);
  return Dataset(source);
}

/// The values of each batch in the next epoch.
inline std::vector<std::vector<float>> next_epoch(Loader& loader) {
  std::vector<std::vector<float>> batches;
  for (const Batch& batch : loader) batches.push_back(batch.images.to_vector<float>());
  return batches;
}

}  // namespace linnet::data
