#pragma once

#include <linnet/presenter.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace linnet::detect {

const Presenter& box_presenter();

/// A data set as Ultralytics opens it: copies of the images under images/, their labels under
/// labels/, data.yaml and classes.txt. This changes the images' names to suit that layout.
std::unique_ptr<PredictionWriter> yolo_files(const std::filesystem::path& folder,
                                             const std::vector<std::string>& classes,
                                             std::vector<InputImage>& images);

/// predictions.json, which is a COCO data set, and results.json, which is the list that pycocotools
/// scores. If `annotations` names a COCO file, the images and categories take its ids.
std::unique_ptr<PredictionWriter> coco_files(const std::filesystem::path& folder,
                                             const std::vector<std::string>& classes,
                                             const std::vector<InputImage>& images,
                                             const std::filesystem::path& annotations);

}  // namespace linnet::detect
