#include "deploy/src/trace.h"

#include <algorithm>
#include <tuple>

#include "core/src/check.h"
#include "core/src/op_observer.h"
#include "core/src/tensor_impl.h"
#include "nn/src/call_interceptor.h"

namespace linnet::deploy {
namespace {

class Tracer final : OpObserver, nn::CallInterceptor {
 public:
  Tracer(nn::Module& module, const Tensor& input) : pending_{.op = "input"} {
    for (const auto& [name, layer] : module.named_modules()) names_[layer] = name;
    remember(input);
  }

  /// The calls that `output` needs.
  std::vector<Call> calls_behind(const Tensor& output) {
    pending_ = {.op = "the output"};
    const int last = operand_of(output).call;
    if (last < 0) refuse(pending_, "does not come from the input by Linnet's ops");
    std::vector<bool> needed(last + 1);
    needed.front() = needed.back() = true;
    for (int i = last; i > 0; --i) {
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

  static Key key_of(const Tensor& tensor) {
    return {impl_of(tensor).storage.get(), impl_of(tensor).offset, tensor.shape(),
            tensor.strides()};
  }

  Operand operand_of(const Tensor& tensor) const {
    if (!tensor.defined()) return {};
    const auto found = results_.find(key_of(tensor));
    if (found == results_.end()) return {.constant = tensor.detach()};
    if (found->second.version != impl_of(tensor).storage->version()) {
      refuse(
          pending_,
          "comes after a write in place; use an op that returns a new tensor, such as y = y + x");
    }
    return {.call = found->second.call};
  }

  void remember(const Tensor& output) {
    pending_.shape = output.shape();
    pending_.dtype = output.dtype();
    results_[key_of(output)] = {static_cast<int>(calls_.size()), impl_of(output).storage->version(),
                                output};
    calls_.push_back(std::move(pending_));
  }

  void begin(std::string_view name, const std::vector<Tensor>& inputs,
             const std::vector<Attribute>& attributes) override {
    pending_ = {.op = std::string(name), .layer = layer_};
    for (const Tensor& input : inputs) pending_.operands.push_back(operand_of(input));
    for (const auto& [key, value] : attributes) pending_.attributes[std::string(key)] = value;
  }

  void finish(const Tensor& output) override {
    const auto is_traced = [](const Operand& operand) { return operand.call >= 0; };
    if (std::any_of(pending_.operands.begin(), pending_.operands.end(), is_traced))
      remember(output);
  }

  void read(const Tensor& tensor) override {
    if (!results_.contains(key_of(tensor))) return;
    fail(
        "capture: values that follow the input are read outside any op, as by item, data, printing "
        "or an in-place op, and a graph cannot record what comes of that");
  }

  Tensor call(nn::Module& layer, const Tensor& input) override {
    const std::string outer = layer_;
    if (names_.contains(&layer)) layer_ = names_.at(&layer);
    Tensor output = layer.forward(input);
    layer_ = outer;
    return output;
  }

  std::map<const nn::Module*, std::string> names_;
  std::string layer_;
  Call pending_;
  std::vector<Call> calls_;
  std::map<Key, Result> results_;
};

}  // namespace

Trace trace(nn::Module& module, const Tensor& input) {
  Tracer tracer(module, input);
  const Tensor output = module(input);
  check_defined("capture", "the module's output", output);
  return {tracer.calls_behind(output), output};
}

void refuse(const Call& call, std::string_view reason) {
  fail("capture: {}{} {}", call.op, call.layer.empty() ? "" : " in layer " + call.layer, reason);
}

}  // namespace linnet::deploy
