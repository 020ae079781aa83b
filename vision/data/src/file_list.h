#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

// An Error from these gives only the cause, and the caller adds its own name.
namespace linnet::data {

/// The files of a data set, which are listed once, when a reader first asks for them.
class FileList {
 public:
  /// `data` is a folder, or a table or label file within one.
  FileList(const std::filesystem::path& data, std::string encoding);

  const std::filesystem::path& root() const { return root_; }
  /// The table or label file that was named. Empty if a folder was.
  const std::filesystem::path& given_file() const { return given_file_; }

  // Each list is sorted.
  const std::vector<std::filesystem::path>& images() const { return index().images; }
  const std::vector<std::filesystem::path>& others() const { return index().others; }
  /// The label files to consider: the given one, or else all with this lower-case extension.
  std::vector<std::filesystem::path> with_extension(std::string_view extension) const;

  /// Reads a text file in the data set's encoding.
  std::string text_of(const std::filesystem::path& file,
                      std::int64_t max_bytes = kMaxTextBytes) const;

  /// The part that the folders between the root and a file stand for.
  std::optional<Part> part_of(const std::filesystem::path& file) const;

  /// The image that the file `labels` means by `name`, a path that may be of another machine. With
  /// `by_stem`, the name has no extension. Empty if there is none, and an Error if two fit alike.
  std::filesystem::path find_image(std::string name, const std::filesystem::path& labels,
                                   bool by_stem = false) const;

  /// The files under a given folder that are neither among `used` nor clutter, such as a README.
  std::vector<std::string> unused(const std::vector<std::string>& used) const;
  /// For the end of an error: a sentence on Linnet's own output, if the folder holds any.
  std::string mention_own_output() const;

 private:
  struct Index {
    std::vector<std::filesystem::path> images;
    std::vector<std::filesystem::path> others;
  };
  /// The images by each ending of their paths, such as "a" and "clip/a" for "clip/a.jpg".
  struct Endings {
    std::unordered_map<std::string, std::vector<const std::filesystem::path*>> images;
    std::unordered_set<std::string> folders;  ///< The names of the folders that hold images.
  };

  const Index& index() const;
  const Endings& endings() const;
  std::filesystem::path find_by_ending(const std::filesystem::path& name,
                                       const std::filesystem::path& labels, bool by_stem) const;

  std::filesystem::path root_;
  std::filesystem::path given_file_;
  std::string encoding_;
  mutable std::optional<Index> index_;
  mutable std::optional<Endings> endings_;
};

/// A file's extension in lower case.
std::string extension_of(const std::filesystem::path& file);

/// Whether a file is documentation or a cache, such as README.txt, and so holds no data.
bool is_clutter(const std::filesystem::path& file);

/// The start and the end of a file, which are enough to tell its format. Empty if it is unreadable.
std::string peek(const std::filesystem::path& file);

/// With each "%20" and the like replaced by its byte, as some tools spell the names of files.
std::string percent_decoded(std::string_view name);

}  // namespace linnet::data
