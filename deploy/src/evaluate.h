#pragma once

#include <functional>

#include "deploy/src/node.h"

// Runs nodes as eager code. It takes any batch, and does not quantise activations.
namespace linnet::deploy {

struct ResultType {
  Shape shape;
  DType dtype;
};

/// Finds the shape and dtype of a node that follows `nodes`, by running it. Throws if the op does
/// not take these inputs.
ResultType infer_type(const Nodes& nodes, const Node& node);

/// Shows `visit` each input and each computed result, and returns the outputs.
Tensors run_nodes(const Nodes& nodes, const Tensors& inputs,
                  const std::function<void(int node, const Tensor& result)>& visit = {});

/// [O] -> [O, 1, ...], to broadcast against a weight of this rank.
Tensor per_output(const Tensor& values, int rank);

}  // namespace linnet::deploy
