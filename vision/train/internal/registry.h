#pragma once

#include <linnet/predictor.h>

#include <memory>

namespace linnet {

// One from each folder beside this one.
std::shared_ptr<const Task> make_classify_task();
std::shared_ptr<const Task> make_multilabel_task();
std::shared_ptr<const Task> make_regress_task();
std::shared_ptr<const Task> make_segment_task();
std::shared_ptr<const Task> make_detect_task();

/// The built-in task that takes these targets.
std::shared_ptr<const Task> task_for(data::TargetKind kind);

/// How to open data as the model was trained on it.
data::OpenOptions as_trained(const Predictor& predictor, const EvaluateOptions& options);

}  // namespace linnet
