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

/// The name of the hidden file in which a folder lists what `OutputFiles` wrote there, with
/// checksums.
inline constexpr std::string_view kOutputListName = ".linnet-output";

/// Writes output files without replacing any of the user's, and records them as Linnet's own. A
/// file counts as Linnet's own until someone changes it. Until then it may be replaced, and is
/// never read as training data.
class OutputFiles {
 public:
  /// Makes a writer. With `overwrite`, it may replace the user's files too, except those given to
  /// `protect`.
  explicit OutputFiles(bool overwrite = false) : overwrite_(overwrite) {}

  /// Marks a file as an input, which is never replaced under any of its names, even with
  /// `overwrite`.
  void protect(const std::filesystem::path& input);
  /// Throws the Error with which `write` would refuse this path, and writes nothing.
  void check(const std::filesystem::path& path);
  ///@{
  /// Writes a file atomically, so that a failure leaves no partial file, and creates its folder.
  /// Replacing a file of the user's is an Error.
  void write(const std::filesystem::path& path, std::string_view bytes);
  void write(const std::filesystem::path& path, const std::vector<std::uint8_t>& bytes);
  ///@}
  /// Checks the path, calls `save` to write the file, and records the file as Linnet's own. `save`
  /// should write atomically.
  void write(const std::filesystem::path& path, const std::function<void()>& save);

 private:
  using Checksums = std::map<std::string, std::string>;

  Checksums& checksums_in(const std::filesystem::path& folder);

  bool overwrite_;
  std::map<std::filesystem::path, Checksums> folders_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> inputs_;  // The device and inode of each.
};

/// Returns the names of the files directly in a folder that `OutputFiles` wrote and nobody has
/// changed since.
std::set<std::string> own_outputs(const std::filesystem::path& folder);

/// Encodes an 8-bit mask of class indices as a PNG file that can join the training masks which
/// `format` describes. If their classes are colours or shades, the file holds the indices with
/// those as its palette. Otherwise it is grey, and holds each class's entry in
/// `format.mask_values`.
std::vector<std::uint8_t> encode_mask(const Image& mask, const TargetFormat& format);

}  // namespace linnet::data
