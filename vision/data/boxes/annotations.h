#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vision/data/boxes/outlines.h"
#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

// The annotations in a labelling tool's files, before any image has been read. An Error from these
// functions gives only the cause, and the caller adds the file's name.
namespace linnet::data {

inline constexpr std::size_t kMaxObjectsInAnImage = 10'000;
inline constexpr std::int64_t kMaxObjectClasses = 10'000;

struct AnnotatedObject {
  BoundingBox box;       ///< The box, whose label is -1 if the class is unknown.
  std::string place;     ///< Where the object is in the label file, such as "line 3".
  Outline outline = {};  ///< The shape, which is empty if the file gives only a box.
};

struct AnnotatedImage {
  /// Adds an object. Exceeding `kMaxObjectsInAnImage` is an Error.
  void add(AnnotatedObject object);
  /// Adds an object with the box around its outline.
  void add(Outline outline, std::int64_t label, std::string place);

  std::filesystem::path image = {};   ///< Empty if the labels have no image.
  std::filesystem::path labels = {};  ///< Empty if the image has no label file.
  /// Names the image within a label file that covers several, for messages.
  std::string entry = {};
  Part part = Part::Train;
  std::vector<AnnotatedObject> objects = {};
  Size2d recorded_size = {};
  std::string failure = {};  ///< Why the labels cannot be read.
};

struct Annotations {
  std::vector<std::string> classes = {};
  std::vector<AnnotatedImage> images = {};
  /// Whether coordinates are fractions of the image's sides, and not pixels.
  bool in_fractions = false;
  bool has_names = true;  ///< Whether the classes have names, and not just numbers.
  /// Whether the left and top of each box name its first pixel, counted from 1, as in Pascal VOC.
  bool counts_from_one = false;
  /// The number of shapes of each type that has no area, such as "point".
  std::map<std::string, std::int64_t> unused_shapes = {};
  Listing listing = {};  ///< The reader's other files, findings and notes.
};

/// Numbers the classes of a format that gives a class name with each object. "Cat" and "cat" are
/// one class.
class ClassNumbers {
 public:
  /// Returns the number of a class, which it adds if it is new. An empty name gives -1.
  std::int64_t number_of(const std::string& typed);
  /// Sets the classes, in the byte order of their names, and renumbers the objects to match.
  void apply(Annotations& all) const;

 private:
  std::map<std::string, std::int64_t> numbers_;
  std::vector<std::string> names_;
};

/// Adds the images that lack a label file but share a folder with images that have one.
void add_unlabelled_images(const FileList& files, Annotations& all);
/// Assigns each image the split that `listed` gives it, and drops the images that `listed` lacks.
/// An empty `listed` changes nothing.
void keep_listed(const std::map<std::filesystem::path, Part>& listed, Annotations& all);

/// Parses a coordinate with a decimal point or comma. Anything else, and a number that is not
/// finite, is an Error.
double parse_coordinate(std::string text);

/// Checks the objects against their images, and returns a listing of masks if `options` ask for
/// masks, or else of boxes.
Listing list_objects(Annotations all, const FileList& files, const OpenOptions& options);

}  // namespace linnet::data
