#include <linnet/autograd.h>
#include <linnet/profiler.h>
#include <linnet/random.h>
#include <linnet/summary.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>

#include "core/internal/check.h"
#include "core/internal/tensor_impl.h"
#include "nn/internal/call_interceptor.h"
#include "nn/internal/evaluation_mode.h"
#include "nn/src/class_name.h"

namespace linnet::nn {
namespace {

/// Undoes what a user's layer may do even in evaluation mode: draw numbers and write to its state.
class Rollback {
 public:
  explicit Rollback(const Module& model) {
    for (const auto& [name, tensor] : model.state()) {
      kept_.push_back({tensor, tensor.clone(), version_of(tensor)});
    }
  }
  ~Rollback() {
    set_random_state(random_);
    // Write only what changed: a write to a saved tensor makes a pending backward throw.
    for (const Kept& kept : kept_) {
      if (version_of(kept.tensor) != kept.version) kept.tensor.copy_(kept.values);
    }
  }
  Rollback(const Rollback&) = delete;
  Rollback& operator=(const Rollback&) = delete;

 private:
  struct Kept {
    Tensor tensor;
    Tensor values;
    std::uint64_t version;
  };

  static std::uint64_t version_of(const Tensor& tensor) {
    return impl_of(tensor).storage->version();
  }

  RandomState random_ = random_state();
  std::vector<Kept> kept_;
};

class CallRecorder final : public CallInterceptor {
 public:
  CallRecorder(Module& model, std::vector<LayerSummary>& rows) : rows_(rows) {
    for (const auto& [name, layer] : model.named_modules()) names_[layer] = name;
  }

 private:
  Tensor call(Module& layer, const Tensor& input) override {
    return record(layer, [&] { return std::vector{layer.forward(input)}; })[0];
  }

  std::vector<Tensor> call_all(Module& layer, const std::vector<Tensor>& inputs) override {
    const std::size_t row = rows_.size();
    std::vector<Tensor> outputs = record(layer, [&] { return layer.forward_all(inputs); });
    // A module with one input answers a list by calling itself, which has made a row already.
    if (names_.contains(&layer) && row + 1 < rows_.size() &&
        rows_[row + 1].name == rows_[row].name) {
      rows_[row + 1].multiply_adds += rows_[row].multiply_adds;
      rows_.erase(rows_.begin() + static_cast<std::ptrdiff_t>(row));
    }
    return outputs;
  }

  std::vector<Tensor> record(Module& layer, const std::function<std::vector<Tensor>()>& run) {
    const auto name = names_.find(&layer);
    if (name == names_.end()) return run();
    const std::size_t row = rows_.size();
    rows_.push_back({.name = name->second, .type = class_name(layer)});
    const Profiler profiler;  // Only the innermost one counts, which leaves out the children.
    std::vector<Tensor> outputs = run();
    for (const Tensor& output : outputs) {
      if (!output.defined()) continue;
      if (rows_[row].output) {
        rows_[row].further_outputs.push_back(output.shape());
      } else {
        rows_[row].output = output.shape();
      }
    }
    for (const ProfileRow& op : profiler.rows()) {
      rows_[row].multiply_adds += std::llround(op.flops / 2);
    }
    return outputs;
  }

  std::map<const Module*, std::string> names_;
  std::vector<LayerSummary>& rows_;
};

void count_parameters(Module& model, ModelSummary& result) {
  std::map<std::string, std::int64_t> by_layer;
  for (const auto& [name, parameter] : model.named_parameters()) {
    const std::size_t dot = name.rfind('.');
    by_layer[dot == std::string::npos ? "" : name.substr(0, dot)] += parameter.numel();
    result.parameters += parameter.numel();
    if (parameter.requires_grad()) result.trainable_parameters += parameter.numel();
  }
  for (LayerSummary& row : result.layers) row.parameters = std::exchange(by_layer[row.name], 0);
  for (const auto& [name, layer] : model.named_modules()) {
    if (by_layer[name] == 0) continue;
    result.layers.push_back(
        {.name = name, .type = class_name(*layer), .parameters = by_layer[name]});
  }
}

std::string with_commas(std::int64_t count) {
  if (count < 1000) return std::to_string(count);
  return fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

ModelSummary summary_of_call(Module& model, const std::function<void()>& call) {
  ModelSummary result;
  const NoGrad no_grad;
  const EvaluationMode mode(model);
  const Rollback rollback(model);
  CallRecorder recorder(model, result.layers);
  call();
  count_parameters(model, result);
  for (const LayerSummary& row : result.layers) result.multiply_adds += row.multiply_adds;
  return result;
}

}  // namespace

ModelSummary summary(Module& model, const Tensor& input) {
  check_defined("summary", "the input", input);
  try {
    return summary_of_call(model, [&] { model(input); });
  } catch (const SeveralOutputs&) {
    return summary(model, {input});
  }
}

ModelSummary summary(Module& model, std::span<const Tensor> inputs) {
  return summary_of_call(model, [&] { model(std::vector(inputs.begin(), inputs.end())); });
}

ModelSummary summary(Module& model, std::initializer_list<Tensor> inputs) {
  return summary(model, std::span(inputs.begin(), inputs.size()));
}

ModelSummary summary(Module& model, const Shape& input_shape) {
  const std::vector<Tensor> parameters = model.parameters();
  return summary(model,
                 zeros(input_shape, parameters.empty() ? DType::Float32 : parameters[0].dtype()));
}

std::ostream& operator<<(std::ostream& stream, const ModelSummary& summary) {
  using Line = std::array<std::string, 5>;
  std::vector<Line> lines = {{"layer", "type", "output", "parameters", "multiply-adds"}};
  for (const LayerSummary& row : summary.layers) {
    std::string outputs = row.output ? fmt::format("{}", *row.output) : "-";
    for (const Shape& shape : row.further_outputs) outputs += fmt::format(", {}", shape);
    lines.push_back({row.name.empty() ? "(model)" : row.name, row.type, outputs,
                     with_commas(row.parameters), with_commas(row.multiply_adds)});
  }
  lines.push_back(
      {"total", "", "", with_commas(summary.parameters), with_commas(summary.multiply_adds)});

  std::array<std::size_t, 5> widths = {};
  for (const Line& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  for (const Line& line : lines) {
    stream << fmt::format("{:<{}}  {:<{}}  {:<{}}  {:>{}}  {:>{}}\n", line[0], widths[0], line[1],
                          widths[1], line[2], widths[2], line[3], widths[3], line[4], widths[4]);
  }
  const std::int64_t frozen = summary.parameters - summary.trainable_parameters;
  if (frozen > 0) stream << with_commas(frozen) << " of the parameters are frozen\n";
  return stream;
}

}  // namespace linnet::nn
