#include "core/internal/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/internal/check.h"

namespace linnet {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action) {
  const int cause = errno;
  fail("cannot {}: {}", action, std::generic_category().message(cause));
}

/// Whether the writer that held the lock before has renamed or removed the open file.
bool was_moved(int descriptor, const std::filesystem::path& path) {
  struct stat opened = {};
  struct stat named = {};
  if (::lstat(path.c_str(), &named) != 0) return errno == ENOENT;
  return ::fstat(descriptor, &opened) == 0 && opened.st_ino != named.st_ino;
}

int open_locked(const std::filesystem::path& path) {
  while (true) {
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) fail_with_errno("create the file");
    // Any other failure means a file system without locks, where a lone writer is still safe.
    while (::flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    if (!was_moved(descriptor, path)) return descriptor;
    ::close(descriptor);
  }
}

void sync_folder_of(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);  // Some file systems refuse, and the file is complete either way.
  ::close(descriptor);
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path destination)
    : destination_(std::move(destination)),
      temporary_(destination_.parent_path() /
                 fmt::format(".{}.partial", destination_.filename().string())) {
  struct stat old = {};
  if (::stat(destination_.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    fail("it exists, and is not a regular file");
  }
  descriptor_ = open_locked(temporary_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  ::unlink(temporary_.c_str());
  ::close(descriptor_);
}

void AtomicFile::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        ::write(descriptor_, bytes.data(), std::min<std::size_t>(bytes.size(), 1 << 30));
    if (written < 0 && errno != EINTR) fail_with_errno("write");
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void AtomicFile::commit() {
  // A killed writer may have left a longer file.
  if (::ftruncate(descriptor_, ::lseek(descriptor_, 0, SEEK_CUR)) != 0) fail_with_errno("write");
  if (::fsync(descriptor_) != 0) fail_with_errno("write");
  struct stat old = {};
  if (::stat(destination_.c_str(), &old) == 0) ::fchmod(descriptor_, old.st_mode & 0777);
  if (::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_with_errno("replace the file");
  ::close(std::exchange(descriptor_, -1));
  sync_folder_of(destination_);
}

}  // namespace linnet
