#pragma once

#include <linnet/dataset.h>
#include <linnet/output_files.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "input_images.h"

namespace linnet::cli {

/// Writes predicted boxes in a format that labelling and training tools open.
class BoxFiles {
 public:
  virtual ~BoxFiles() = default;

  /// Every file that it will write for these images.
  virtual std::vector<std::filesystem::path> files(const std::vector<InputImage>& images) const = 0;
  virtual void add(const InputImage& image, Size2d size,
                   const std::vector<data::BoundingBox>& boxes, data::OutputFiles& output) = 0;
  virtual void finish(data::OutputFiles& output) = 0;
};

/// A data set as Ultralytics opens it: copies of the images under images/, their labels under
/// labels/, data.yaml and classes.txt. This changes the images' names to suit that layout.
std::unique_ptr<BoxFiles> yolo_files(const std::filesystem::path& folder,
                                     const std::vector<std::string>& classes,
                                     std::vector<InputImage>& images);

/// predictions.json, which is a COCO data set, and results.json, which is the list that pycocotools
/// scores. If `annotations` names a COCO file, the images and categories take its ids.
std::unique_ptr<BoxFiles> coco_files(const std::filesystem::path& folder,
                                     const std::vector<std::string>& classes,
                                     const std::vector<InputImage>& images,
                                     const std::filesystem::path& annotations);

}  // namespace linnet::cli
