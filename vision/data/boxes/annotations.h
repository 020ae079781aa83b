#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vision/data/boxes/outlines.h"
#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

// What the files of a labelling tool say, before any image has been read. An Error from these gives
// only the cause, and the caller adds its own name.
namespace linnet::data {

inline constexpr std::size_t kMaxObjectsInAnImage = 10'000;
inline constexpr std::int64_t kMaxObjectClasses = 10'000;

struct AnnotatedObject {
  BoundingBox box;       ///< Its label is -1 if the class is unknown.
  std::string place;     ///< Where the label file has it, such as "line 3".
  Outline outline = {};  ///< Empty if the file gives only the box.
};

struct AnnotatedImage {
  /// One object more than the limit is an Error.
  void add(AnnotatedObject object);
  /// Adds an object with the box around its outline.
  void add(Outline outline, std::int64_t label, std::string place);

  std::filesystem::path image = {};   ///< Empty if the labels have no image.
  std::filesystem::path labels = {};  ///< Empty if the image has no label file.
  std::string entry = {};  ///< Which image the labels mean, where their path does not say.
  Part part = Part::Train;
  std::vector<AnnotatedObject> objects = {};
  Size2d recorded_size = {};
  std::string failure = {};  ///< Why the labels cannot be read.
};

struct Annotations {
  std::vector<std::string> classes = {};
  std::vector<AnnotatedImage> images = {};
  bool in_fractions = false;  ///< The coordinates are shares of the image's sides, not pixels.
  bool has_names = true;      ///< Or else the classes are numbers.
  /// The left and top of each box name its first pixel, counted from 1, as in Pascal VOC.
  bool counts_from_one = false;
  /// The number of shapes of each type that has no area, such as "point".
  std::map<std::string, std::int64_t> unused_shapes = {};
  Listing listing = {};  ///< The reader's other files, findings and notes.
};

/// Numbers the classes of formats that name one with each object. "Cat" and "cat" are one class.
class ClassNumbers {
 public:
  /// -1 for an empty name.
  std::int64_t number_of(const std::string& typed);
  /// Sets the classes, in the byte order of their names, and renumbers the objects to match.
  void apply(Annotations& all) const;

 private:
  std::map<std::string, std::int64_t> numbers_;
  std::vector<std::string> names_;
};

/// Adds the images that lack a label file but share a folder with images that have one.
void add_unlabelled_images(const FileList& files, Annotations& all);
/// Takes the part of each image from `listed`, if that has any, and drops the images that it lacks.
void keep_listed(const std::map<std::filesystem::path, Part>& listed, Annotations& all);

/// With a point or a comma. Anything else, and a number that is not finite, is an Error.
double parse_coordinate(std::string text);

/// Checks the objects against their images. It gives masks if `options` ask for those, or else
/// boxes.
Listing list_objects(Annotations all, const FileList& files, const OpenOptions& options);

}  // namespace linnet::data
