#pragma once

#include <filesystem>
#include <string_view>

namespace linnet {

/// Writes ".NAME.partial" beside the destination, and renames it in `commit`. Until then the
/// destination is untouched. The temporary name is fixed, so what a killed writer leaves is reused
/// by the next; a lock makes concurrent writers take turns. Failures throw an Error with the cause.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path destination);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes) const;
  /// Returns once the contents and the new name are on disk.
  void commit();

 private:
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
};

}  // namespace linnet
