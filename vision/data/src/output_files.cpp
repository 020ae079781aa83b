#include <linnet/output_files.h>
#include <sys/stat.h>

#include <cerrno>
#include <fstream>
#include <iomanip>
#include <optional>
#include <system_error>
#include <utility>

#include "core/internal/atomic_file.h"
#include "core/internal/check.h"
#include "core/internal/digest.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns a file's checksum, or an empty string if the path is not a regular file.
std::string checksum_of(const fs::path& path) {
  std::error_code ignored;
  if (!is_regular_file(fs::symlink_status(path, ignored))) return "";
  std::ifstream file(path, std::ios::binary);
  Digest digest;
  for (char block[1 << 16]; file.read(block, sizeof(block)) || file.gcount() > 0;) {
    digest.add({block, static_cast<std::size_t>(file.gcount())});
  }
  return fmt::format("{:016x}", digest.value());
}

/// Reads a folder's list of output files. Each line is a checksum and a quoted name, and if a name
/// has two lines the later one counts.
std::map<std::string, std::string> read_output_list(const fs::path& folder) {
  std::map<std::string, std::string> checksums;
  std::error_code ignored;
  if (!is_regular_file(folder / kOutputListName, ignored)) return checksums;
  std::ifstream list(folder / kOutputListName, std::ios::binary);
  for (std::string checksum, name; list >> checksum >> std::quoted(name);) {
    checksums[name] = checksum;
  }
  return checksums;
}

/// Appends a file to its folder's list of output files. On failure it restores the list, since half
/// a line would garble the next one.
void add_to_output_list(const fs::path& file, const std::string& checksum) {
  const fs::path path = file.parent_path() / kOutputListName;
  std::error_code error;
  const std::uintmax_t size = is_regular_file(path, error) ? file_size(path, error) : 0;
  std::ofstream list(path, std::ios::binary | std::ios::app);
  list << checksum << ' ' << std::quoted(file.filename().string()) << '\n';
  list.close();
  if (list) return;
  const std::string cause = std::generic_category().message(errno);
  if (size == 0) {
    fs::remove(path, error);
  } else {
    resize_file(path, size, error);
  }
  // A file that is not listed would later be taken for the user's, and read as data.
  fs::remove(file, error);
  fail("cannot write {}: {}", path.string(), cause);
}

/// Returns the device and inode of the file that a path leads to, if there is one.
std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of(const fs::path& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return std::pair<std::uint64_t, std::uint64_t>(status.st_dev, status.st_ino);
}

}  // namespace

void OutputFiles::protect(const fs::path& input) {
  if (const auto identity = identity_of(input)) inputs_.insert(*identity);
}

OutputFiles::Checksums& OutputFiles::checksums_in(const fs::path& folder) {
  const auto [entry, is_new] = folders_.try_emplace(folder);
  if (is_new) entry->second = read_output_list(folder);
  return entry->second;
}

void OutputFiles::check(const fs::path& path) {
  std::error_code ignored;
  if (!path.has_filename() || is_directory(path, ignored)) {
    fail("{} is a folder, but must be a file", path.string());
  }
  if (const auto identity = identity_of(path); identity && inputs_.contains(*identity)) {
    fail("{} is an input, and would be lost. Choose another --out", path.string());
  }
  fs::path above = path.parent_path();
  while (above.has_relative_path() && !exists(above, ignored)) above = above.parent_path();
  if (!above.empty() && !is_directory(above, ignored)) {
    fail("cannot write {}, since {} is not a folder", path.string(), above.string());
  }
  if (overwrite_ || !exists(fs::symlink_status(path, ignored))) return;
  const Checksums& known = checksums_in(path.parent_path());
  const auto listed = known.find(path.filename());
  if (listed != known.end() && listed->second == checksum_of(path)) return;
  fail("{} {}, and would be lost. Choose another --out, or give --overwrite", path.string(),
       listed == known.end() ? "exists" : "has been changed since Linnet wrote it");
}

void OutputFiles::write(const fs::path& path, std::string_view bytes) {
  write(path, [&] {
    try {
      AtomicFile file(path);
      file.write(bytes);
      file.commit();
    } catch (const Error& error) {
      fail("{}: {}", path.string(), error.what());
    }
  });
}

void OutputFiles::write(const fs::path& path, const std::vector<std::uint8_t>& bytes) {
  write(path, std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

void OutputFiles::write(const fs::path& path, const std::function<void()>& save) {
  check(path);
  const fs::path folder = path.parent_path();
  std::error_code error;
  if (!folder.empty()) create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
  save();

  const std::string checksum = checksum_of(path);
  std::string& listed = checksums_in(folder)[path.filename()];
  if (listed != checksum) add_to_output_list(path, checksum);
  listed = checksum;
}

std::set<std::string> own_outputs(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& [name, checksum] : read_output_list(folder)) {
    if (checksum == checksum_of(folder / fs::path(name).filename())) names.insert(name);
  }
  return names;
}

}  // namespace linnet::data
