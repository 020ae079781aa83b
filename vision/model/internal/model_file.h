#pragma once

#include <linnet/model_info.h>
#include <linnet/module.h>

#include <string_view>

namespace linnet {

struct ModelFile {
  ModelInfo info = {};  ///< A field that the file does not give is left at its default.
  nn::TensorMap state = {};
  bool from_linnet = true;
};

/// Those whose names start with the prefix, without it.
nn::TensorMap tensors_under(std::string_view prefix, const nn::TensorMap& tensors);

}  // namespace linnet
