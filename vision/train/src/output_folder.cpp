#include "vision/train/internal/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <vector>

#include <fstream>
#include <sstream>
#include "core/internal/atomic_file.h"
#include "core/internal/check.h"

namespace linnet::training {
namespace {

constexpr std::string_view kLockFile = "run.lock";
constexpr std::array kRunFiles = {kCheckpointFile, kModelFile,  kBestFile,
                                  kMetricsFile,    kReportFile, kEventsFile};

void remove_file(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove(path, error);
  if (error) fail("Trainer: cannot remove {}: {}", path.string(), error.message());
}

}  // namespace

// Absolute, so that the program may change its working directory during the run.
OutputFolder::OutputFolder(const std::filesystem::path& folder)
    : folder_(std::filesystem::absolute(folder)) {
  std::error_code error;
  for (auto missing = folder_; !std::filesystem::exists(missing, error) && !error;
       missing = missing.parent_path()) {
    created_.push_back(missing);
  }
  std::filesystem::create_directories(folder_, error);
  if (error) fail("Trainer: cannot create the folder {}: {}", folder.string(), error.message());

  // A file that is open for writing, since only that lock reaches other hosts over NFS. The run
  // before may remove the file between this one's opening and locking it.
  struct stat held = {};
  struct stat named = {};
  do {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = ::open(path(kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor_ < 0) {
      fail("Trainer: cannot write to the folder {}: {}", folder.string(),
           std::generic_category().message(errno));
    }
    // Any other failure means a file system without locks, where a run still has to work.
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return;
      close(descriptor_);
      fail("Trainer: another run is using {}", folder.string());
    }
    fstat(descriptor_, &held);
  } while (stat(path(kLockFile).c_str(), &named) != 0 || named.st_ino != held.st_ino);
}

OutputFolder::~OutputFolder() {
  unlink(path(kLockFile).c_str());
  close(descriptor_);
  for (const std::filesystem::path& folder : created_) rmdir(folder.c_str());
}

bool OutputFolder::has(std::string_view file) const {
  std::error_code error;
  return std::filesystem::symlink_status(path(file), error).type() !=
         std::filesystem::file_type::not_found;
}

void replace_file(const std::filesystem::path& path, std::string_view text) {
  try {
    AtomicFile replacement(path);
    replacement.write(text);
    replacement.commit();
  } catch (const Error& error) {
    fail("cannot write {}: {}", path.string(), error.what());
  }
}

void extend_file(const std::filesystem::path& path, std::string_view text) {
  std::ostringstream stored;
  if (is_regular_file(symlink_status(path)) &&
      stored << std::ifstream(path, std::ios::binary).rdbuf() && text.starts_with(stored.view())) {
    std::ofstream end(path, std::ios::binary | std::ios::app);
    if (end << text.substr(stored.view().size()) << std::flush) return;
  }
  replace_file(path, text);
}

void OutputFolder::check_unused() const {
  for (const std::string_view file : kRunFiles) {
    if (!has(file)) continue;
    fail("Trainer: {} is from another run; choose another output folder, or ask to {}overwrite",
         path(file).string(), file == kCheckpointFile ? "resume or " : "");
  }
}

void OutputFolder::remove_results() const {
  for (const std::string_view file : kRunFiles) {
    if (file != kCheckpointFile) remove_file(path(file));
  }
}

}  // namespace linnet::training
