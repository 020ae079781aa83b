#pragma once

#include <functional>

#include "deploy/src/node.h"

// The meaning of each node, in terms of Linnet's own ops. It takes any batch, and ignores grids.
namespace linnet::deploy {

/// Throws if the op is unknown, or does not take these inputs.
Tensor run_node(const Node& node, const std::vector<Tensor>& inputs);

/// Finds the shape of a node that follows `nodes`, by running it.
Shape infer_shape(const Nodes& nodes, const Node& node);

/// Shows `visit` the result of every node but the constants, and returns the last.
Tensor run_nodes(const Nodes& nodes, const Tensor& input,
                 const std::function<void(int node, const Tensor& result)>& visit = {});

/// [O] -> [O, 1, ...], to broadcast against a weight of this rank.
Tensor per_output(const Tensor& values, int rank);

}  // namespace linnet::deploy
