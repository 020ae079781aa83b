#pragma once

#include <cstddef>
#include <string_view>

#include "vision/data/boxes/annotations.h"

namespace linnet::data {

/// Adds an object to the image for each line of a YOLO label file: a class, and then a centre and a
/// size, or the corners of a polygon, as fractions of the image. `keypoint_numbers` is how many
/// numbers follow each box in a set with keypoints. An Error names the line.
void parse_yolo_rows(std::string_view text, std::size_t keypoint_numbers, AnnotatedImage& image);

/// Returns whether a polygon's numbers could equally be a box's centre and size, followed by
/// keypoints within that box.
bool looks_like_keypoints(const Polygon& polygon);

}  // namespace linnet::data
