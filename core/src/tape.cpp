// Recording: ops, leaves and their nodes.
#include "core/src/tape.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/src/check.h"
#include "core/src/op_observer.h"
#include "core/src/profile_timer.h"
#include "core/src/strides.h"
#include "core/src/tensor_impl.h"

namespace linnet {
namespace {

thread_local bool grad_mode = true;
std::atomic<std::uint64_t> next_sequence = 0;

/// The node that holds a leaf's gradient, made on first use.
Node& leaf_node(std::string_view op, const Tensor& tensor) {
  check_floating(op, "the tensor", tensor);
  if (!tensor.is_leaf()) {
    fail("{}: the tensor is the result of {}, not a leaf; detach it first", op,
         impl_of(tensor).node->name);
  }
  std::shared_ptr<Node>& node = impl_of(tensor).node;
  if (!node) {
    node = std::make_shared<Node>(tensor, "a leaf");
    node->strides = dense_strides_like(tensor.shape(), tensor.strides());
  }
  return *node;
}

}  // namespace

NoGrad::NoGrad() : was_enabled_(std::exchange(grad_mode, false)) {}
NoGrad::~NoGrad() { grad_mode = was_enabled_; }
bool grad_enabled() { return grad_mode; }

Node::Node(const Tensor& output, std::string op_name)
    : name(std::move(op_name)),
      sequence(next_sequence++),
      shape(output.shape()),
      dtype(output.dtype()) {}

Node::~Node() {
  // Frees a long chain in a loop, where nested destructors would overflow the stack.
  std::vector<std::shared_ptr<Node>> unreached = std::move(inputs);
  while (!unreached.empty()) {
    const std::shared_ptr<Node> node = std::move(unreached.back());
    unreached.pop_back();
    if (node.use_count() != 1) continue;
    std::move(node->inputs.begin(), node->inputs.end(), std::back_inserter(unreached));
    node->inputs.clear();
  }
}

Op::Op(std::string_view name, std::vector<Tensor> inputs, const std::vector<Attribute>& attributes)
    : name_(name),
      inputs_(std::move(inputs)),
      recording_(grad_enabled()),
      timer_(detail::ProfileTimer::start(name, false)) {
  if (timer_) timer_->describe(inputs_, attributes);
  if (OpObserver* const observer = OpObserver::active_; observer && !observer->running_) {
    observer->begin(name, inputs_, attributes);
    observer->running_ = this;
  }
}

Op::~Op() {
  OpObserver* const observer = OpObserver::active_;
  if (observer && observer->running_ == this) observer->running_ = nullptr;
}

bool Op::needs_grad(std::size_t input) const {
  return recording_ && input < inputs_.size() && inputs_[input].defined() &&
         inputs_[input].requires_grad();
}

Tensor Op::finish(const Tensor& output, const std::vector<Tensor>& saved,
                  BackwardFunction backward) {
  check_defined(name_, "the output", output);
  if (timer_) timer_->count_bytes({output});
  OpObserver* const observer = OpObserver::active_;
  if (observer && observer->running_ == this) observer->finish(output);
  // A new handle, since the output may be one of the inputs.
  Tensor result = output.detach();
  std::vector<std::shared_ptr<Node>> sources(inputs_.size());
  bool on_tape = false;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!needs_grad(i)) continue;
    sources[i] = impl_of(inputs_[i]).node;
    on_tape = true;
  }
  if (!on_tape || !is_floating(output.dtype())) return result;
  if (!backward) fail("{}: an input needs a gradient, but the op has no backward function", name_);

  auto node = std::make_shared<Node>(result, name_);
  node->inputs = std::move(sources);
  node->backward = std::move(backward);
  if (timer_) node->arguments = timer_->arguments();
  for (const Tensor& tensor : saved) {
    node->saved.push_back(tensor.defined()
                              ? SavedTensor{tensor.detach(), impl_of(tensor).storage->version()}
                              : SavedTensor{});
  }
  impl_of(result).node = std::move(node);
  impl_of(result).requires_grad = true;
  return result;
}

void offer_backward_fusion(const Tensor& output) {
  if (const std::shared_ptr<Node>& node = impl_of(output).node) node->offers_fusion = true;
}

bool Tensor::requires_grad() const { return impl_of(*this).requires_grad; }

bool Tensor::is_leaf() const {
  const std::shared_ptr<Node>& node = impl_of(*this).node;
  return !node || node->is_leaf();
}

Tensor Tensor::set_requires_grad(bool required) const {
  if (required == requires_grad()) return *this;
  leaf_node("set_requires_grad", *this);
  impl_->requires_grad = required;
  return *this;
}

Tensor Tensor::grad() const {
  const std::shared_ptr<Node>& node = impl_of(*this).node;
  if (!node) return {};
  const std::lock_guard lock(node->grad_mutex);
  return node->grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  if (!gradient.defined() && !grad().defined()) return;
  Node& node = leaf_node("set_grad", *this);
  check_optional("set_grad", "the gradient", gradient, shape(), dtype());
  Tensor laid_out = gradient.defined() ? gradient.detach() : gradient;
  if (gradient.defined() && !same_strides(shape(), gradient.strides(), node.strides)) {
    laid_out = empty_like(*this).copy_(laid_out);
  }
  const std::lock_guard lock(node.grad_mutex);
  node.grad = laid_out;
}

void Tensor::on_grad_ready(std::function<void(const Tensor& gradient)> hook) const {
  leaf_node("on_grad_ready", *this).on_grad_ready = std::move(hook);
}

void Tensor::set_data(const Tensor& data) const {
  check_defined("set_data", "the data", data);
  if (requires_grad()) check_floating("set_data", "the data", data);
  const auto hook = impl_->node ? leaf_node("set_data", *this).on_grad_ready : nullptr;
  const bool required = requires_grad();
  *impl_ = impl_of(data.detach());
  set_requires_grad(required);
  if (hook && is_floating(dtype())) on_grad_ready(hook);
}

}  // namespace linnet
