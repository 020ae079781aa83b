#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <set>
#include <vector>

// Listing folders. An Error here gives only the cause, and the caller adds its own name.
namespace linnet::data {

bool is_there(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);
/// Returns whether a file has an image's extension or starts as an image does.
bool looks_like_image(const std::filesystem::path& file);
/// Returns whether the file has an extension that labelling tools use, such as .txt, .json or .xml.
bool looks_like_labels(const std::filesystem::path& file);

// These two return sorted paths, without hidden entries, system files and Linnet's own output.
std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder);
std::vector<std::filesystem::path> subfolders(const std::filesystem::path& folder);

/// Gathers the files under a folder at any depth. It follows links, but enters no folder twice, and
/// none that contains `outside`.
class Walk {
 public:
  Walk(const std::filesystem::path& folder, const std::filesystem::path& outside);

  std::vector<std::filesystem::path> images;
  std::vector<Skipped> others;

 private:
  void enter(const std::filesystem::path& folder);

  std::set<std::filesystem::path> visited_;
};

}  // namespace linnet::data
