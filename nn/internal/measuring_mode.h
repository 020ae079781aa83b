#pragma once

#include <linnet/norm_layers.h>

#include <set>
#include <utility>
#include <vector>

#include "nn/internal/evaluation_mode.h"

namespace linnet::nn {

/// While it lives, only the batch norms with running statistics train, apart from those in
/// `frozen`.
class MeasuringMode {
 public:
  explicit MeasuringMode(Module& model, const std::vector<Module*>& frozen = {}) : others_(model) {
    std::set<Module*> left_alone;
    for (Module* const block : frozen) {
      for (const auto& [name, layer] : block->named_modules()) left_alone.insert(layer);
    }
    for (const auto& [name, layer] : model.named_modules()) {
      auto* const norm = dynamic_cast<BatchNorm*>(layer);
      if (norm == nullptr || !norm->running_mean().defined() || left_alone.contains(layer))
        continue;
      own_momenta_.emplace_back(norm, norm->momentum());
      norm->train();
    }
  }
  ~MeasuringMode() {
    for (const auto& [norm, momentum] : own_momenta_) norm->set_momentum(momentum);
  }
  MeasuringMode(const MeasuringMode&) = delete;
  MeasuringMode& operator=(const MeasuringMode&) = delete;

  bool measures_anything() const { return !own_momenta_.empty(); }

  /// Sets the weight that the next batch gets in the running statistics.
  void set_momentum(double momentum) const {
    for (const auto& entry : own_momenta_) entry.first->set_momentum(momentum);
  }

 private:
  EvaluationMode others_;
  std::vector<std::pair<BatchNorm*, double>> own_momenta_;
};

}  // namespace linnet::nn
