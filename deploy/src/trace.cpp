#include "deploy/src/trace.h"

#include <algorithm>
#include <tuple>

#include "core/internal/check.h"
#include "core/internal/op_observer.h"
#include "core/internal/tensor_impl.h"
#include "nn/internal/call_interceptor.h"

namespace linnet::deploy {
namespace {

/// An op without a definition is seen through: the graph holds the ops inside it, unless it reads
/// values by itself.
class Tracer final : OpObserver, nn::CallInterceptor {
 public:
  Tracer(nn::Module& module, const Tensors& inputs) {
    for (const auto& [name, layer] : module.named_modules()) names_[layer] = name;
    for (const Tensor& input : inputs) remember({"input", &kInputOp}, input);
  }

  /// The calls that the outputs need.
  std::vector<Call> calls_behind(const Tensors& outputs) {
    Call ending = {"the output", &kOutputsOp};
    if (outputs.empty()) refuse(ending, "is missing");
    for (const Tensor& output : outputs) {
      ending.operands.push_back(operand_of(output, ending));
      if (ending.operands.back().call < 0) {
        refuse(ending, "does not come from the input by Linnet's ops");
      }
    }
    const auto last = static_cast<int>(calls_.size());
    calls_.push_back(ending);
    std::vector<bool> needed(calls_.size());
    for (int i = last; i >= 0; --i) {
      needed[i] = needed[i] || i == last || calls_[i].def == &kInputOp;
      for (const Operand& operand : calls_[i].operands) {
        if (needed[i] && operand.call >= 0) needed[operand.call] = true;
      }
    }
    std::vector<Call> kept;
    std::vector<int> place(needed.size());
    for (int i = 0; i <= last; ++i) {
      if (!needed[i]) continue;
      place[i] = static_cast<int>(kept.size());
      for (Operand& operand : kept.emplace_back(calls_[i]).operands) {
        if (operand.call >= 0) operand.call = place[operand.call];
      }
    }
    return kept;
  }

 private:
  // A tensor is known by its memory, since `detach` makes a new handle without an op.
  using Key = std::tuple<const Storage*, std::int64_t, Shape, Shape>;
  struct Result {
    int call;
    std::uint64_t version;
    Tensor tensor;  // Held so that no other takes its address.
  };

  struct Running {
    Call call;
    bool reads_values = false;
  };

  static Key key_of(const Tensor& tensor) {
    return {impl_of(tensor).storage.get(), impl_of(tensor).offset, tensor.shape(),
            tensor.strides()};
  }

  Operand operand_of(const Tensor& tensor, const Call& call) {
    if (!tensor.defined()) return {};
    const auto found = results_.find(key_of(tensor));
    if (found == results_.end()) return {.constant = tensor.detach()};
    if (found->second.version != impl_of(tensor).storage->version()) {
      if (running_.empty()) {
        refuse(
            call,
            "comes after a write in place; use an op that returns a new tensor, such as y = y + x");
      }
      running_.back().reads_values = true;
    }
    return {.call = found->second.call};
  }

  void remember(Call call, const Tensor& output) {
    call.shape = output.shape();
    call.dtype = output.dtype();
    results_[key_of(output)] = {static_cast<int>(calls_.size()), impl_of(output).storage->version(),
                                output.detach()};
    calls_.push_back(std::move(call));
  }

  void begin(std::string_view name, const OpDef* def, const Tensors& inputs,
             const std::vector<Attribute>& attributes) override {
    Call call = {std::string(name), def, layer_, {}, Settings(attributes)};
    for (const Tensor& input : inputs) call.operands.push_back(operand_of(input, call));
    running_.push_back({std::move(call)});
  }

  void finish(const Tensor& output) override {
    const auto& [call, reads_values] = running_.back();
    const auto is_traced = [](const Operand& operand) { return operand.call >= 0; };
    const bool follows = std::any_of(call.operands.begin(), call.operands.end(), is_traced);
    const auto known = results_.find(key_of(output));
    const bool seen_through = call.def == nullptr && known != results_.end() &&
                              known->second.version == impl_of(output).storage->version();
    if (reads_values || (follows && !seen_through)) remember(call, output);
  }

  void end() override { running_.pop_back(); }

  void read(const Tensor& tensor) override {
    if (!results_.contains(key_of(tensor))) return;
    if (!running_.empty()) {
      running_.back().reads_values = true;
      return;
    }
    fail(
        "capture: values that follow the input are read outside any op, as by item, data, printing "
        "or an in-place op, and a graph cannot record what comes of that");
  }

  /// Names the ops that follow after this layer, and returns the name that they had.
  std::string enter(const nn::Module& layer) {
    return std::exchange(layer_, names_.contains(&layer) ? names_.at(&layer) : std::string(layer_));
  }

  Tensor call(nn::Module& layer, const Tensor& input) override {
    const std::string outer = enter(layer);
    Tensor output = layer.forward(input);
    layer_ = outer;
    return output;
  }

  Tensors call_all(nn::Module& layer, const Tensors& inputs) override {
    const std::string outer = enter(layer);
    Tensors outputs = layer.forward_all(inputs);
    layer_ = outer;
    return outputs;
  }

  std::map<const nn::Module*, std::string> names_;
  std::string layer_;
  std::vector<Running> running_;  // The innermost is last.
  std::vector<Call> calls_;
  std::map<Key, Result> results_;
};

}  // namespace

std::vector<Call> trace(nn::Module& module, const Tensors& inputs, const Forward& forward) {
  Tracer tracer(module, inputs);
  return tracer.calls_behind(forward(inputs));
}

void refuse(const Call& call, std::string_view reason) {
  fail("capture: {}{} {}", call.op, call.layer.empty() ? "" : " in layer " + call.layer, reason);
}

}  // namespace linnet::deploy
