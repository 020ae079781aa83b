// Recording: ops, leaves and their nodes.
#include "core/internal/tape.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/nan_check.h"
#include "core/internal/op_observer.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

thread_local bool grad_mode = true;
std::atomic<std::uint64_t> next_sequence = 0;

/// The node that holds a leaf's gradient, made on first use.
TapeNode& leaf_node(std::string_view op, const Tensor& tensor) {
  check_floating(op, "the tensor", tensor);
  if (!tensor.is_leaf()) {
    fail("{}: the tensor is the result of {}, not a leaf; detach it first", op,
         impl_of(tensor).node->name);
  }
  std::shared_ptr<TapeNode>& node = impl_of(tensor).node;
  if (!node) {
    node = std::make_shared<TapeNode>(tensor, "a leaf");
    node->strides = dense_strides_like(tensor.shape(), tensor.strides());
  }
  return *node;
}

HookHandle append_hook(TapeNode& node, GradientHooks::List GradientHooks::*list,
                       std::function<Tensor(const Tensor&)> hook) {
  if (!node.hooks) node.hooks = std::make_shared<GradientHooks>();
  const std::weak_ptr added =
      ((*node.hooks).*list).emplace_back(std::make_shared<decltype(hook)>(std::move(hook)));
  return HookHandle([owner = std::weak_ptr(node.hooks), list, added] {
    if (const auto hooks = owner.lock()) std::erase((*hooks).*list, added.lock());
  });
}

}  // namespace

NoGrad::NoGrad() : was_enabled_(std::exchange(grad_mode, false)) {}
NoGrad::~NoGrad() { grad_mode = was_enabled_; }
bool grad_enabled() { return grad_mode; }

TapeNode::TapeNode(const Tensor& output, std::string op_name)
    : name(std::move(op_name)),
      sequence(next_sequence++),
      shape(output.shape()),
      dtype(output.dtype()) {}

TapeNode::~TapeNode() {
  // Frees a long chain in a loop, where nested destructors would overflow the stack.
  std::vector<std::shared_ptr<TapeNode>> unreached = std::move(inputs);
  while (!unreached.empty()) {
    const std::shared_ptr<TapeNode> node = std::move(unreached.back());
    unreached.pop_back();
    if (node.use_count() != 1) continue;
    std::move(node->inputs.begin(), node->inputs.end(), std::back_inserter(unreached));
    node->inputs.clear();
  }
}

Op::Op(std::string_view name, std::vector<Tensor> inputs, const std::vector<Attribute>& attributes)
    : Op(nullptr, name, std::move(inputs), attributes) {}

Op::Op(const OpDef& def, std::vector<Tensor> inputs, const std::vector<Attribute>& attributes)
    : Op(&def, def.name, std::move(inputs), attributes) {}

Op::Op(std::string_view name, const OpDef& def, std::vector<Tensor> inputs,
       const std::vector<Attribute>& attributes)
    : Op(&def, name, std::move(inputs), attributes) {}

Op::Op(const OpDef* def, std::string_view name, std::vector<Tensor> inputs,
       const std::vector<Attribute>& attributes)
    : name_(name),
      inputs_(std::move(inputs)),
      recording_(grad_enabled()),
      timer_(detail::ProfileTimer::start(name, false)),
      observed_(OpObserver::is_watching()),
      detects_nan_(detects_nan()) {
  if (timer_) timer_->describe(inputs_, attributes);
  if (!observed_) return;
  OpObserver::active_->begin(name, def, inputs_, attributes);
  if (def != nullptr) OpObserver::active_->defined_ = this;
}

Op::~Op() {
  OpObserver* const observer = OpObserver::active_;
  if (!observed_ || observer == nullptr) return;
  if (observer->defined_ == this) observer->defined_ = nullptr;
  observer->end();
}

bool Op::needs_grad(std::size_t input) const {
  return recording_ && input < inputs_.size() && inputs_[input].defined() &&
         inputs_[input].requires_grad();
}

Tensor Op::finish(const Tensor& output, const std::vector<Tensor>& saved,
                  BackwardFunction backward) {
  check_defined(name_, "the output", output);
  if (timer_) timer_->count_bytes({output});
  if (detects_nan_) check_no_nan(name_, "forward", inputs_, {output});
  if (observed_ && OpObserver::active_ != nullptr) OpObserver::active_->finish(output);
  // A new handle, since the output may be one of the inputs.
  Tensor result = output.detach();
  std::vector<std::shared_ptr<TapeNode>> sources(inputs_.size());
  bool on_tape = false;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!needs_grad(i)) continue;
    sources[i] = impl_of(inputs_[i]).node;
    on_tape = true;
  }
  if (!on_tape || !is_floating(output.dtype())) return result;
  if (!backward) fail("{}: an input needs a gradient, but the op has no backward function", name_);

  auto node = std::make_shared<TapeNode>(result, name_);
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
  if (const std::shared_ptr<TapeNode>& node = impl_of(output).node) node->offers_fusion = true;
}

bool Tensor::requires_grad() const { return impl_of(*this).requires_grad; }

bool Tensor::is_leaf() const {
  const std::shared_ptr<TapeNode>& node = impl_of(*this).node;
  return !node || node->is_leaf();
}

Tensor Tensor::set_requires_grad(bool required) const {
  if (required == requires_grad()) return *this;
  leaf_node("set_requires_grad", *this);
  impl_->requires_grad = required;
  return *this;
}

void Tensor::retain_grad() const {
  if (!requires_grad()) fail("retain_grad: the tensor does not require a gradient");
  impl_->node->retains_grad = true;
}

Tensor Tensor::grad() const {
  const std::shared_ptr<TapeNode>& node = impl_of(*this).node;
  if (!node) return {};
  const std::lock_guard lock(node->grad_mutex);
  return node->grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  if (!gradient.defined() && !grad().defined()) return;
  TapeNode& node = gradient.defined() ? leaf_node("set_grad", *this) : *impl_->node;
  check_optional("set_grad", "the gradient", gradient, shape(), dtype());
  Tensor laid_out = gradient.defined() ? gradient.detach() : gradient;
  if (gradient.defined() && !same_strides(shape(), gradient.strides(), node.strides)) {
    laid_out = empty_like(*this).copy_(laid_out);
  }
  const std::lock_guard lock(node.grad_mutex);
  node.grad = laid_out;
}

HookHandle Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  if (!requires_grad()) fail("register_hook: the tensor does not require a gradient");
  return append_hook(*impl_->node, &GradientHooks::incoming, std::move(hook));
}

HookHandle Tensor::on_grad_ready(std::function<void(const Tensor& gradient)> hook) const {
  TapeNode& leaf = leaf_node("on_grad_ready", *this);
  if (!hook) {
    if (leaf.hooks) leaf.hooks->accumulated.clear();
    return {};
  }
  return append_hook(leaf, &GradientHooks::accumulated,
                     [call = std::move(hook)](const Tensor& gradient) {
                       call(gradient);
                       return Tensor();
                     });
}

void Tensor::set_data(const Tensor& data) const {
  check_defined("set_data", "the data", data);
  if (requires_grad()) check_floating("set_data", "the data", data);
  const auto hooks = impl_->node ? leaf_node("set_data", *this).hooks : nullptr;
  const bool required = requires_grad();
  *impl_ = impl_of(data.detach());
  set_requires_grad(required);
  if (hooks && is_floating(dtype())) leaf_node("set_data", *this).hooks = hooks;
}

}  // namespace linnet
