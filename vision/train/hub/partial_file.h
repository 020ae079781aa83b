#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace linnet::hub {

/// A file that grows under a temporary name, and takes its real one only in `commit`. It is removed
/// if that never happens, unless the process is killed. Then the next writer starts with its bytes.
class PartialFile {
 public:
  /// The caller makes sure that no other process is writing to `path`.
  explicit PartialFile(std::filesystem::path path);
  ~PartialFile();
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::int64_t size() const { return size_; }

  void append(std::string_view bytes);
  void truncate(std::int64_t size);
  /// Replaces `destination` in one step, once the bytes are on disk.
  void commit(const std::filesystem::path& destination);

 private:
  /// Turns the failure of a system call into an Error.
  void check(bool succeeded) const;

  std::filesystem::path path_;  ///< Empty once committed.
  int descriptor_ = -1;
  std::int64_t size_ = 0;
};

}  // namespace linnet::hub
