#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace linnet::data {

/// The hidden file in which each folder lists what `OutputFiles` wrote there, with checksums.
inline constexpr std::string_view kOutputListName = ".linnet-output";

/// Writes files without replacing any of the user's, and notes them as Linnet's own. A file counts
/// as Linnet's own until it is changed: until then it may be replaced, and is never read as data.
class OutputFiles {
 public:
  explicit OutputFiles(bool overwrite = false) : overwrite_(overwrite) {}

  /// Throws an Error that names --overwrite if `write` would refuse this path.
  void check(const std::filesystem::path& path);
  /// Writes the file in one step, so that a failure leaves no part of it, and creates its folder.
  void write(const std::filesystem::path& path, std::string_view bytes);
  /// Lets `save` write the file, which it should do in one step.
  void write(const std::filesystem::path& path, const std::function<void()>& save);

 private:
  using Checksums = std::map<std::string, std::string>;

  Checksums& checksums_in(const std::filesystem::path& folder);

  bool overwrite_;
  std::map<std::filesystem::path, Checksums> folders_;
};

/// The names of the files directly in a folder that `OutputFiles` wrote and nobody has changed.
std::set<std::string> own_outputs(const std::filesystem::path& folder);

}  // namespace linnet::data
