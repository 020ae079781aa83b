#pragma once

#include <linnet/image.h>
#include <linnet/targets.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace linnet::data {

/// The hidden file in which each folder lists what `OutputFiles` wrote there, with checksums.
inline constexpr std::string_view kOutputListName = ".linnet-output";

/// Writes files without replacing any of the user's, and notes them as Linnet's own. A file counts
/// as Linnet's own until it is changed: until then it may be replaced, and is never read as data.
class OutputFiles {
 public:
  explicit OutputFiles(bool overwrite = false) : overwrite_(overwrite) {}

  /// Marks a file as an input, which is never replaced under any of its names, even to overwrite.
  void protect(const std::filesystem::path& input);
  /// Throws the Error with which `write` would refuse this path.
  void check(const std::filesystem::path& path);
  /// Writes the file in one step, so that a failure leaves no part of it, and creates its folder.
  void write(const std::filesystem::path& path, std::string_view bytes);
  void write(const std::filesystem::path& path, const std::vector<std::uint8_t>& bytes);
  /// Lets `save` write the file, which it should do in one step.
  void write(const std::filesystem::path& path, const std::function<void()>& save);

 private:
  using Checksums = std::map<std::string, std::string>;

  Checksums& checksums_in(const std::filesystem::path& folder);

  bool overwrite_;
  std::map<std::filesystem::path, Checksums> folders_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> inputs_;  // The device and inode of each.
};

/// The names of the files directly in a folder that `OutputFiles` wrote and nobody has changed.
std::set<std::string> own_outputs(const std::filesystem::path& folder);

/// A PNG file of a mask of class numbers, coded as the masks that `format` was read from, so that
/// it can join them. For classes that are colours or shades, it holds the class numbers with those
/// as its palette. Otherwise it is grey, and holds each class's entry in `format.mask_values`.
std::vector<std::uint8_t> encode_mask(const Image& mask, const TargetFormat& format);

}  // namespace linnet::data
