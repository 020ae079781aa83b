#pragma once

#include <string>
#include <utility>
#include <vector>

#include "vision/data/boxes/annotations.h"

namespace linnet::data {

struct BoxFault;

/// An image's boxes in its upright pixels, and what was wrong with them.
struct CheckedImage {
  std::vector<BoundingBox> boxes;
  std::vector<std::pair<const BoxFault*, std::string>> faults;
  bool is_usable = true;

  Size2d canvas;        ///< The size of the image as it was labelled, or zero if it is unreadable.
  Point scale;          ///< The factors from the labels' coordinates to the pixels of `canvas`.
  int orientation = 0;  ///< The EXIF orientation that turns `canvas` upright.
};

/// Reads each image that has objects, to check them against it. Adds a finding to the listing for
/// each kind of fault, whose paths are label files, each followed by its image.
std::vector<CheckedImage> check_boxes(Annotations& all, const OpenOptions& options);

/// Returns the label file's path, followed by the entry and the cause in brackets.
std::string describe_fault(const AnnotatedImage& image, const std::string& cause);

}  // namespace linnet::data
