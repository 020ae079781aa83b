#include <linnet/error.h>

#include <algorithm>

#include "core/internal/check.h"
#include "deploy/onnx/writer.h"
#include "deploy/src/evaluate.h"

namespace linnet::deploy {
namespace {

/// The latest image before node `index` that has its height and width, and grows with the input.
std::optional<int> image_of_same_size(const SizedNodes& graph, int index) {
  const Shape& shape = graph.nodes[index].shape;
  for (int other = index - 1; other >= 0; --other) {
    const Shape& its = graph.nodes[other].shape;
    if (its.size() == 4 && its[2] == shape[2] && its[3] == shape[3] && graph.is_dynamic(other, 2) &&
        graph.is_dynamic(other, 3)) {
      return other;
    }
  }
  return std::nullopt;
}

}  // namespace

SizedNodes with_dynamic_size(const Nodes& nodes) {
  SizedNodes graph = {nodes, nodes};
  const auto is_image = [](const Node& node) { return node.is_input() && node.shape.size() == 4; };
  const auto image = std::find_if(nodes.begin(), nodes.end(), is_image);
  if (image == nodes.end()) fail("export_onnx: dynamic_size needs an input of images [N, C, H, W]");
  // Whole factors keep each size as divisible as it was. Even the smallest map has to grow.
  const std::int64_t factor = 2 + 64 / std::min(image->shape[2], image->shape[3]);
  for (int index = 0; index < std::ssize(nodes); ++index) {
    Node& node = graph.grown[index];
    if (is_image(node))
      node.shape = {1, node.shape[1], node.shape[2] * factor, node.shape[3] * (factor + 1)};
    if (!node.computes()) continue;
    if (node.op == &kUpsampleOp && node.settings.real("scale") == 0) {
      if (const auto followed = image_of_same_size(graph, index)) node.inputs.push_back(*followed);
      graph.nodes[index].inputs = node.inputs;
    }
    try {
      node.shape = infer_type(graph.grown, node).shape;
      if (node.shape[0] != nodes[index].shape[0]) fail("it has the sizes {}", nodes[index].shape);
    } catch (const Error& error) {
      fail("export_onnx: the size cannot be dynamic, since {}{} takes only one: {}", node.op->name,
           node.layer.empty() ? "" : " in layer " + node.layer, error.what());
    }
  }
  return graph;
}

}  // namespace linnet::deploy
