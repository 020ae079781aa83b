#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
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
  std::vector<Shape> further_outputs = {};  ///< The shapes of its outputs after the first.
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
/// Summarises a model with several inputs.
ModelSummary summary(Module& model, std::span<const Tensor> inputs);
/// Summarises a model with several inputs, in braces: `summary(model, {left, right})`.
ModelSummary summary(Module& model, std::initializer_list<Tensor> inputs);
/// Summarises a model on zeros of the parameters' dtype. The shape includes the batch axis.
ModelSummary summary(Module& model, const Shape& input_shape);

/// Prints a table.
std::ostream& operator<<(std::ostream& stream, const ModelSummary& summary);

}  // namespace linnet::nn
