#pragma once

#include <linnet/session.h>

#include <vector>

namespace linnet {

/// A module without parameters, which runs a graph in a session.
struct GraphNetwork final : nn::Module {
  explicit GraphNetwork(const deploy::Graph& graph)
      : session(graph, {.layout = Layout::ChannelsLast}) {}
  explicit GraphNetwork(deploy::Session given) : session(std::move(given)) {}
  Tensor forward(const Tensor& input) override { return session(input); }
  std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override {
    return session.run(inputs);
  }

  deploy::Session session;
};

/// Returns the graph that a network runs, or null if it is an ordinary module.
inline const deploy::Graph* graph_behind(const nn::Module& network) {
  const auto* const captured = dynamic_cast<const GraphNetwork*>(&network);
  return captured != nullptr ? &captured->session.graph() : nullptr;
}

}  // namespace linnet
