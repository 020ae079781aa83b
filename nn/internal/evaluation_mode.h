#pragma once

#include <linnet/module.h>

#include <utility>
#include <vector>

namespace linnet::nn {

/// Puts a model in evaluation mode, and gives each layer its own mode back afterwards.
class EvaluationMode {
 public:
  explicit EvaluationMode(Module& model) {
    for (const auto& [name, layer] : model.named_modules()) {
      modes_.emplace_back(layer, layer->is_training());
    }
    model.eval();
  }
  ~EvaluationMode() {
    // Parents come first, so a child has the last word on its mode.
    for (const auto& [layer, training] : modes_) layer->train(training);
  }
  EvaluationMode(const EvaluationMode&) = delete;
  EvaluationMode& operator=(const EvaluationMode&) = delete;

 private:
  std::vector<std::pair<Module*, bool>> modes_;
};

}  // namespace linnet::nn
