#pragma once

#include <linnet/module.h>

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace linnet::nn {

/// One row of a `ModelSummary`, for one call of a module. Its counts leave out what other rows
/// hold, so that the rows add up to the totals.
struct LayerSummary {
  /// The module's name, as `named_modules` gives it.
  std::string name = {};
  /// The module's class, without namespaces.
  std::string type = {};
  /// The shape of the first output. It is empty if the module was not called as `layer(x)`.
  std::optional<Shape> output = {};
  /// The number of elements in the module's parameters. A shared parameter counts once.
  std::int64_t parameters = 0;
  /// The multiply-adds of its convolutions and matrix products, for the whole batch.
  std::int64_t multiply_adds = 0;
  /// The shapes of the outputs after the first.
  std::vector<Shape> further_outputs = {};
};

/// The layers of a model with their output shapes, parameters and work. It prints as a table.
struct ModelSummary {
  /// The model and its layers in order of their calls, then any others that have parameters.
  std::vector<LayerSummary> layers = {};
  std::int64_t parameters = 0;            ///< The number of elements in all the parameters.
  std::int64_t trainable_parameters = 0;  ///< How many of those elements require a gradient.
  std::int64_t multiply_adds = 0;         ///< The total multiply-adds, for the whole batch.
};

/// Summarises a model by running it once on `input`, in evaluation mode. Its state and modes, and
/// the random state, are restored afterwards.
ModelSummary summary(Module& model, const Tensor& input);
/// Summarises a model with several inputs.
ModelSummary summary(Module& model, std::span<const Tensor> inputs);
/// Summarises a model with several inputs, in braces: `summary(model, {left, right})`.
ModelSummary summary(Module& model, std::initializer_list<Tensor> inputs);
/// Summarises a model on zeros of the parameters' dtype. The shape includes the batch axis.
ModelSummary summary(Module& model, const Shape& input_shape);

/// Prints a model's summary as a table, with a row for each layer.
std::ostream& operator<<(std::ostream& stream, const ModelSummary& summary);

}  // namespace linnet::nn
