#pragma once

#include <linnet/inference_task.h>

namespace linnet::regress {

class Inference : public virtual InferenceTask {
 public:
  std::string name() const override { return "regress"; }
  void check_options(const PredictOptions& options, const ModelInfo& info) const override;
};

}  // namespace linnet::regress
