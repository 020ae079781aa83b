#pragma once

#include <linnet/model_info.h>
#include <linnet/session.h>

namespace linnet {

/// A module without parameters, which runs a graph in a session.
struct GraphNetwork final : nn::Module {
  explicit GraphNetwork(const deploy::Graph& graph)
      : session(graph, {.layout = Layout::ChannelsLast}) {}
  Tensor forward(const Tensor& input) override { return session(input); }

  deploy::Session session;
};

/// At the size of the preprocessing.
deploy::Graph capture_model(nn::Module& network, const ModelInfo& info);

}  // namespace linnet
