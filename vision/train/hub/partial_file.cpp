#include "vision/train/hub/partial_file.h"

#include <fcntl.h>
#include <linnet/error.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace linnet::hub {

PartialFile::PartialFile(std::filesystem::path path) : path_(std::move(path)) {
  std::filesystem::create_directories(path_.parent_path());
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  check(descriptor_ >= 0);
  size_ = lseek(descriptor_, 0, SEEK_END);
}

PartialFile::~PartialFile() {
  close(descriptor_);
  if (!path_.empty()) unlink(path_.c_str());
}

void PartialFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    check(written > 0);
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void PartialFile::truncate(std::int64_t size) {
  check(ftruncate(descriptor_, size) == 0);
  size_ = size;
}

void PartialFile::commit(const std::filesystem::path& destination) {
  check(fsync(descriptor_) == 0 && std::rename(path_.c_str(), destination.c_str()) == 0);
  path_.clear();
}

void PartialFile::check(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot write " + path_.string() + ": " + cause);
}

}  // namespace linnet::hub
