#pragma once

#include <linnet/presenter.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace linnet::detect {

const Presenter& box_presenter();

/// Returns a writer of a dataset that Ultralytics opens: copies of the images under images/, their
/// labels under labels/, data.yaml and classes.txt. It changes the images' names to suit that
/// layout.
std::unique_ptr<PredictionWriter> yolo_files(const std::filesystem::path& folder,
                                             const std::vector<std::string>& classes,
                                             std::vector<InputImage>& images);

/// Returns a writer of predictions.json, which is a COCO dataset, and of results.json, which is the
/// list that pycocotools scores. If `annotations` names a COCO file, the images and categories take
/// its ids.
std::unique_ptr<PredictionWriter> coco_files(const std::filesystem::path& folder,
                                             const std::vector<std::string>& classes,
                                             const std::vector<InputImage>& images,
                                             const std::filesystem::path& annotations);

}  // namespace linnet::detect
