#include "vision/model/internal/graph_network.h"

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"

namespace linnet {

deploy::Graph capture_model(nn::Module& network, const ModelInfo& info) {
  const data::Preprocessing& input = info.preprocessing;
  if (input.size == Size2d() || input.channels == 0) {
    fail(
        "a graph takes one size of image, but the preprocessing lacks its size or "
        "channels");
  }
  const Tensor example = zeros({1, input.channels, input.size.height, input.size.width});
  return deploy::capture(network, as_input_of(network, example));
}

}  // namespace linnet
