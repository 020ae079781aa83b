#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

namespace linnet::nn {

/// One call of a module. The counts leave out what other rows hold, so they add up to the totals.
struct LayerSummary {
  std::string name = {};             ///< As in `named_modules`.
  std::string type = {};             ///< Its class, without namespaces.
  std::optional<Shape> output = {};  ///< None if it was not called as `layer(x)`.
  std::int64_t parameters = 0;       ///< Elements. A shared parameter counts once.
  std::int64_t multiply_adds = 0;    ///< Of convolutions and matrix products, for the whole batch.
};

struct ModelSummary {
  /// The model and its layers in order of their calls, then any others that have parameters.
  std::vector<LayerSummary> layers = {};
  std::int64_t parameters = 0;
  std::int64_t trainable_parameters = 0;
  std::int64_t multiply_adds = 0;
};

/// Runs the model once, in evaluation mode. Its state and modes, and the random state, end as they
/// began.
ModelSummary summary(Module& model, const Tensor& input);
/// The same for zeros of the parameters' dtype. The shape includes the batch axis.
ModelSummary summary(Module& model, const Shape& input_shape);

/// Prints a table.
std::ostream& operator<<(std::ostream& stream, const ModelSummary& summary);

}  // namespace linnet::nn
