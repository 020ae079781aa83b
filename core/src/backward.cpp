// Replaying the tape.
#include <linnet/autograd.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/nan_check.h"
#include "core/internal/profile_timer.h"
#include "core/internal/strides.h"
#include "core/internal/tape.h"
#include "core/internal/tensor_impl.h"

namespace linnet {
namespace {

void check_replayable(const TapeNode& node) {
  if (!node.backward) {
    fail(
        "backward: the tensors saved by {} were freed by an earlier backward; give that one "
        "{{.retain_graph = true}}",
        node.name);
  }
  for (const SavedTensor& saved : node.saved) {
    if (saved.value.defined() && impl_of(saved.value).storage->version() != saved.version) {
      fail("backward: a tensor {} that {} saved for its gradient has since been written in place",
           saved.value.shape(), node.name);
    }
  }
}

/// Adds into a buffer that nothing else can see, so a shared gradient is never overwritten.
void accumulate(Tensor& total, Tensor part) {
  if (!total.defined()) {
    total = std::move(part);
    return;
  }
  if (!is_exclusive(total)) {
    if (is_exclusive(part) || !is_dense(total)) std::swap(total, part);
    if (!is_exclusive(total)) total = total.clone();
  }
  total.add_(part);
}

void deliver_to_leaf(TapeNode& leaf, Tensor gradient) {
  if (!gradient.defined()) return;
  {
    const std::lock_guard lock(leaf.grad_mutex);
    if (leaf.grad.defined()) {
      leaf.grad.add_(gradient);
    } else if (is_exclusive(gradient) && !impl_of(gradient).storage->pending() &&
               same_strides(leaf.shape, gradient.strides(), leaf.strides)) {
      leaf.grad = strided_view(gradient, leaf.shape, leaf.strides);
    } else {
      leaf.grad = empty_strided(leaf.shape, leaf.strides, leaf.dtype).copy_(gradient);
    }
    gradient = leaf.grad;
  }
  // A copy, since a hook may add or remove hooks.
  for (const GradientHook& hook : std::vector(leaf.hooks)) (*hook)(gradient);
}

void retain(TapeNode& node, const Tensor& gradient) {
  const std::lock_guard lock(node.grad_mutex);
  node.grad = node.grad.defined() ? node.grad.add_(gradient) : gradient.clone();
}

/// One run of backward.
class Replay {
 public:
  /// Finds the ops behind `root`, counts their consumers and checks that all of them can run.
  explicit Replay(TapeNode& root) : ops_{&root} {
    for (std::size_t next = 0; next < ops_.size(); ++next) {
      check_replayable(*ops_[next]);
      for (const std::shared_ptr<TapeNode>& input : ops_[next]->inputs) {
        if (input && ++slots_[input.get()].consumers == 1 && !input->is_leaf()) {
          ops_.push_back(input.get());
        }
      }
    }
    std::sort(ops_.begin(), ops_.end(),
              [](const TapeNode* a, const TapeNode* b) { return a->sequence > b->sequence; });
  }

  void run(Tensor gradient, bool retain_graph) {
    slots_[ops_.front()].grad = std::move(gradient);
    for (TapeNode* const node : ops_) {
      const auto timer = detail::ProfileTimer::start(node->name, true, node->arguments);
      std::vector<Tensor> gradients = gradients_of(*node);
      if (timer) timer->count_bytes(gradients);
      if (!retain_graph) {
        node->saved.clear();
        node->backward = nullptr;
      }
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->inputs[i]) pass_on(std::move(gradients[i]), *node->inputs[i]);
      }
    }
  }

 private:
  std::vector<Tensor> gradients_of(TapeNode& node) {
    detail::BackwardStep step{node, slots_[&node], {}};
    if (!step.slot.grad.defined()) return std::vector<Tensor>(node.inputs.size());
    for (const std::shared_ptr<TapeNode>& input : node.inputs) {
      step.inputs.push_back(input ? &slots_[input.get()] : nullptr);
    }
    check_replayable(node);  // Again, since a hook may have written in the meantime.
    detail::ProfileTimer::count_inputs_of(step);
    if (node.retains_grad) retain(node, step.slot.grad);
    std::vector<Tensor> gradients = node.backward(detail::OpAccess::context(step));
    const Tensor given = detects_nan_ ? step.slot.grad : Tensor();
    step.slot.grad = {};

    if (gradients.size() != node.inputs.size()) {
      fail("backward: {} returned {} gradients for {} inputs", node.name, gradients.size(),
           node.inputs.size());
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const TapeNode* const input = node.inputs[i].get();
      if (input == nullptr || !gradients[i].defined()) {
        gradients[i] = {};
      } else if (gradients[i].shape() != input->shape || gradients[i].dtype() != input->dtype) {
        fail("backward: {} returned a gradient of {} {} for input {}, which is {} {}", node.name,
             gradients[i].dtype(), gradients[i].shape(), i, input->dtype, input->shape);
      }
    }
    if (detects_nan_) {
      std::vector<Tensor> inputs = {given};
      for (const SavedTensor& saved : node.saved) inputs.push_back(saved.value);
      check_no_nan(node.name, "backward", inputs, gradients);
    }
    return gradients;
  }

  void pass_on(Tensor gradient, TapeNode& input) {
    GradientSlot& slot = slots_[&input];
    if (gradient.defined()) accumulate(slot.grad, std::move(gradient));
    if (++slot.finished_consumers == slot.consumers && input.is_leaf()) {
      deliver_to_leaf(input, std::exchange(slot.grad, {}));
    }
  }

  std::vector<TapeNode*> ops_;
  std::unordered_map<const TapeNode*, GradientSlot> slots_;
  bool detects_nan_ = detects_nan();
  DetectNan inner_ops_{false};
};

}  // namespace

const Tensor& BackwardContext::grad() const { return step_.slot.grad; }

const Tensor& BackwardContext::saved(std::size_t index) const {
  if (index >= step_.node.saved.size()) {
    fail("backward: {} asks for saved tensor {}, but saved {}", step_.node.name, index,
         step_.node.saved.size());
  }
  return step_.node.saved[index].value;
}

bool BackwardContext::needs_grad(std::size_t input) const {
  return input < step_.inputs.size() && step_.inputs[input] != nullptr;
}

Tensor& earlier_gradient(const BackwardContext& context, std::size_t input) {
  return detail::OpAccess::step(context).inputs[input]->grad;
}

bool is_whole_gradient(const BackwardContext& context, std::size_t input) {
  if (!context.needs_grad(input)) return false;
  const detail::BackwardStep& step = detail::OpAccess::step(context);
  const GradientSlot& slot = *step.inputs[input];
  return slot.finished_consumers + 1 == slot.consumers && !slot.grad.defined() &&
         !step.node.inputs[input]->is_leaf() && !step.node.inputs[input]->retains_grad;
}

bool claim_backward_fusion(const BackwardContext& context, std::size_t input) {
  if (!context.needs_grad(input)) return false;
  const detail::BackwardStep& step = detail::OpAccess::step(context);
  GradientSlot& slot = *step.inputs[input];
  slot.fused = step.node.inputs[input]->offers_fusion && is_whole_gradient(context, input);
  return slot.fused;
}

bool backward_was_fused(const BackwardContext& context) {
  return detail::OpAccess::step(context).slot.fused;
}

[[gnu::weak]] void link_backward_kernels() {}

void Tensor::backward(const Tensor& gradient, const BackwardOptions& options) const {
  check_defined("backward", "the tensor", *this);
  if (!requires_grad()) {
    fail(
        "backward: the tensor does not depend on any that requires a gradient, or was computed "
        "under NoGrad");
  }
  if (!gradient.defined() && numel() != 1) {
    fail("backward: the tensor {} has {} elements, so it needs a gradient of that shape", shape(),
         numel());
  }
  check_optional("backward", "the gradient", gradient, shape(), dtype());

  link_backward_kernels();
  const NoGrad no_grad;
  const std::shared_ptr<TapeNode> root = impl_->node;
  Tensor seed = gradient.defined() ? gradient.detach() : ones_like(*this);
  if (root->is_leaf()) return deliver_to_leaf(*root, std::move(seed));
  Replay(*root).run(std::move(seed), options.retain_graph);
}

}  // namespace linnet
