#pragma once

#include <linnet/presenter.h>

#include <functional>
#include <memory>

#include "vision/model/internal/json_file.h"

// What the presenters of the tasks share.
namespace linnet {

/// Returns one line of ASCII. Bytes of a name that is not UTF-8 are spelled out.
std::string ascii_json(Json json);

/// Returns a JPEG file of a drawing, which is shrunk if it is too large for that format.
std::vector<std::uint8_t> drawing_bytes(const data::Image& drawing);

using PictureBytes =
    std::function<std::vector<std::uint8_t>(const data::Image&, const Prediction&)>;

/// Writes FOLDER/STEM.KIND.EXTENSION for each image, and reports it under `kind`.
std::unique_ptr<PredictionWriter> picture_writer(std::filesystem::path folder, std::string kind,
                                                 std::string extension, PictureBytes bytes);

}  // namespace linnet
