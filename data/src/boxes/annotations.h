#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// What the label files of each format say, before any image has been read. An Error from these
// gives only the cause, and the caller adds its own name.
namespace linnet::data {

struct AnnotatedBox {
  BoundingBox box;    ///< Its label is -1 if the class is unknown.
  std::string place;  ///< Such as "line 3".
};

struct AnnotatedImage {
  std::filesystem::path image = {};   ///< Empty if the labels have none.
  std::filesystem::path labels = {};  ///< Empty if the image has none.
  std::string entry = {};             ///< Which image they mean, where their path does not say.
  Part part = Part::Train;
  std::vector<AnnotatedBox> boxes = {};
  Size2d recorded_size = {};
  std::string failure = {};  ///< Why the labels cannot be read.
};

struct Annotations {
  std::vector<std::string> classes = {};
  std::vector<AnnotatedImage> images = {};
  bool in_fractions = false;  ///< Of the image's sides, and not in pixels.
  bool has_names = true;      ///< Or else the classes are numbers.
};

enum class BoxFormat { Yolo, Coco, Voc };

struct LabelFiles {
  BoxFormat format;
  std::filesystem::path root;
  std::vector<std::filesystem::path> files = {};  ///< YOLO's data.yaml, if any, or COCO's JSON.
};

/// Looks only where labelling tools put their files, and not beside folders of classes.
std::optional<LabelFiles> find_label_files(const std::filesystem::path& path);
/// Looks everywhere.
LabelFiles require_label_files(const std::filesystem::path& path);

/// The files under a folder.
class FileIndex {
 public:
  explicit FileIndex(const std::filesystem::path& root);

  const std::vector<std::filesystem::path>& images() const { return images_; }
  std::vector<std::filesystem::path> with_extension(std::string_view extension) const;

  /// The image that a label file means by `name`, a path that may be of another machine. With
  /// `by_stem`, the name has no extension. Empty if there is none, and an Error if two fit alike.
  std::filesystem::path find_image(std::string name, const std::filesystem::path& labels,
                                   bool by_stem = false) const;
  /// By the first folder under the root that names one.
  std::optional<Part> part_of(const std::filesystem::path& file) const;

 private:
  std::filesystem::path root_;
  std::vector<std::filesystem::path> images_;
  std::vector<std::filesystem::path> others_;
  std::multimap<std::string, std::size_t> by_stem_;
};

/// With a point or a comma. Anything else, and a number that is not finite, is an Error.
double parse_coordinate(std::string text);

Annotations read_yolo(const LabelFiles& found);
Annotations read_coco(const LabelFiles& found);
Annotations read_voc(const LabelFiles& found);

}  // namespace linnet::data
