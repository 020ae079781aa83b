#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

/// The files of a dataset, which are listed once, when a reader first asks for them.
class FileList {
 public:
  /// `data` is a folder, or a table or label file within one.
  FileList(const std::filesystem::path& data, std::string encoding);

  const std::filesystem::path& root() const { return root_; }
  /// Returns the table or label file that was given as the data, or an empty path if a folder was.
  const std::filesystem::path& given_file() const { return given_file_; }

  // These return the images and the other files under the root, each sorted.
  const std::vector<std::filesystem::path>& images() const { return index().images; }
  const std::vector<std::filesystem::path>& others() const { return index().others; }
  /// Returns the label files to consider: the given file, or else all files, if they have this
  /// lower-case extension.
  std::vector<std::filesystem::path> with_extension(std::string_view extension) const;

  /// Reads a text file in the dataset's encoding.
  std::string text_of(const std::filesystem::path& file,
                      std::int64_t max_bytes = kMaxTextBytes) const;

  /// Returns the split that the folders between the root and a file are named for, if any.
  std::optional<Part> part_of(const std::filesystem::path& file) const;

  /// Returns the image that the file `labels` refers to as `name`, which may be a path on another
  /// machine. With `by_stem`, the name has no extension. The result is empty if there is no such
  /// image, and two that fit equally are an Error.
  std::filesystem::path find_image(std::string name, const std::filesystem::path& labels,
                                   bool by_stem = false) const;

  /// Returns the files under a given folder that are neither among `used` nor clutter, such as a
  /// README.
  std::vector<std::string> unused(const std::vector<std::string>& used) const;
  /// Returns a sentence to append to an error if the folder holds Linnet's own output, which is not
  /// read as data.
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

/// Returns a file's extension in lower case.
std::string extension_of(const std::filesystem::path& file);

/// Returns whether a file is documentation or a cache, such as README.txt, and so holds no data.
bool is_clutter(const std::filesystem::path& file);

/// Returns the start and the end of a file, which are enough to tell its format, or an empty string
/// if it is unreadable.
std::string peek(const std::filesystem::path& file);

/// Replaces each "%20" and the like by its byte, since some tools write file names that way.
std::string percent_decoded(std::string_view name);

}  // namespace linnet::data
