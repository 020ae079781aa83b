#pragma once

#include <linnet/predictor.h>

namespace linnet {

/// Returns the options that open data as the model was trained on it.
data::OpenOptions as_trained(const Predictor& predictor, const EvaluateOptions& options);

}  // namespace linnet
