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

  Size2d canvas;  ///< The size in pixels of the image as it was labelled. 0 if it is unreadable.
  Point scale;    ///< From the labels' coordinates to those pixels.
  int orientation = 0;  ///< The EXIF orientation that turns those pixels upright.
};

/// Reads each image that has objects, to check them against it. Adds a finding to the listing for
/// each kind of fault, whose paths are label files, each followed by its image.
std::vector<CheckedImage> check_boxes(Annotations& all, const OpenOptions& options);

/// The label file, with the entry and the cause in brackets.
std::string describe_fault(const AnnotatedImage& image, const std::string& cause);

}  // namespace linnet::data
