// Replaying the tape.
#include <linnet/autograd.h>

#include <algorithm>
#include <span>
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

/// Shows a tensor's complete gradient to the hooks from `register_hook`, which may replace it.
void apply_hooks(const TapeNode& node, Tensor& gradient) {
  if (!node.hooks) return;
  // The list is copied, since a hook may add or remove hooks.
  for (const auto& hook : GradientHooks::List(node.hooks->incoming)) {
    const Tensor replacement = (*hook)(gradient);
    check_optional("backward", "a hook's result", replacement, node.shape, node.dtype);
    if (replacement.defined()) gradient = replacement.detach();
  }
}

void deliver_to_leaf(TapeNode& leaf, Tensor gradient) {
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
  if (!leaf.hooks) return;
  for (const auto& hook : GradientHooks::List(leaf.hooks->accumulated)) (*hook)(gradient);
}

void retain(TapeNode& node, const Tensor& gradient) {
  const std::lock_guard lock(node.grad_mutex);
  node.grad = node.grad.defined() ? node.grad.add_(gradient) : gradient.clone();
}

/// One run of backward. Without `wanted` it accumulates into every leaf. Otherwise it runs only the
/// ops that lead to those nodes, and keeps their gradients for `result`.
class Replay {
 public:
  /// Finds the ops behind the roots, counts their consumers and checks that all of them can run.
  Replay(std::span<const Tensor> roots, std::span<const Tensor> wanted)
      : accumulates_(wanted.empty()) {
    for (const Tensor& root : roots) {
      roots_.push_back(impl_of(root).node);
      count_consumer(*roots_.back());
    }
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (std::size_t next = 0; next < ops_.size(); ++next) {
      for (const std::shared_ptr<TapeNode>& input : ops_[next]->inputs) {
        if (input) count_consumer(*input);
      }
    }
    std::sort(ops_.begin(), ops_.end(),
              [](const TapeNode* a, const TapeNode* b) { return a->sequence > b->sequence; });
    if (!accumulates_) keep_paths_to(wanted);
    for (const TapeNode* const node : ops_) check_replayable(*node);
  }

  /// `seeds` has the gradient of each root.
  void run(std::vector<Tensor> seeds, bool retain_graph) {
    for (std::size_t i = 0; i < roots_.size(); ++i) pass_on(std::move(seeds[i]), roots_[i].get());
    for (TapeNode* const node : ops_) {
      const auto timer = detail::ProfileTimer::start(node->name, true, node->arguments);
      std::vector<Tensor> gradients = gradients_of(*node);
      if (timer) timer->count_bytes(gradients);
      if (!retain_graph) {
        node->saved.clear();
        node->backward = nullptr;
      }
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        pass_on(std::move(gradients[i]), node->inputs[i].get());
      }
    }
  }

  bool reaches(const Tensor& wanted) const { return slots_.contains(impl_of(wanted).node.get()); }

  /// The gradient of a wanted tensor, as a copy that the caller may write to.
  Tensor result(const Tensor& wanted) const {
    const auto found = results_.find(impl_of(wanted).node.get());
    return found == results_.end() ? zeros_like(wanted) : empty_like(wanted).copy_(found->second);
  }

 private:
  void count_consumer(TapeNode& node) {
    if (++slots_[&node].consumers == 1 && !node.is_leaf()) ops_.push_back(&node);
  }

  /// Null for an input that needs no gradient in this run.
  GradientSlot* slot_of(const TapeNode* node) {
    const auto found = slots_.find(node);
    return found == slots_.end() ? nullptr : &found->second;
  }

  /// Every consumer of a node that stays also stays, so the counts still hold.
  void keep_paths_to(std::span<const Tensor> wanted) {
    for (const Tensor& tensor : wanted) {
      if (GradientSlot* const slot = slot_of(impl_of(tensor).node.get())) slot->is_returned = true;
    }
    std::erase_if(slots_, [](const auto& entry) {
      return entry.first->is_leaf() && !entry.second.is_returned;
    });
    const auto is_needed = [&](const auto& input) { return slot_of(input.get()) != nullptr; };
    for (std::size_t i = ops_.size(); i-- > 0;) {  // An op's inputs are settled before it is.
      if (std::ranges::any_of(ops_[i]->inputs, is_needed)) continue;
      if (!slots_.at(ops_[i]).is_returned) slots_.erase(ops_[i]);
      ops_[i] = nullptr;
    }
    std::erase(ops_, nullptr);
  }

  std::vector<Tensor> gradients_of(TapeNode& node) {
    detail::BackwardStep step{node, slots_.at(&node), {}};
    if (!step.slot.grad.defined()) return std::vector<Tensor>(node.inputs.size());
    for (const std::shared_ptr<TapeNode>& input : node.inputs) {
      step.inputs.push_back(slot_of(input.get()));
    }
    check_replayable(node);  // Again, since a hook may have written in the meantime.
    detail::ProfileTimer::count_inputs_of(step);
    std::vector<Tensor> gradients = node.backward(detail::OpAccess::context(step));
    const Tensor given = detects_nan_ ? step.slot.grad : Tensor();
    step.slot.grad = {};

    if (gradients.size() != node.inputs.size()) {
      fail("backward: {} returned {} gradients for {} inputs", node.name, gradients.size(),
           node.inputs.size());
    }
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      const TapeNode* const input = node.inputs[i].get();
      if (step.inputs[i] == nullptr || !gradients[i].defined()) {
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

  void pass_on(Tensor gradient, TapeNode* node) {
    GradientSlot* const slot = slot_of(node);
    if (slot == nullptr) return;
    if (gradient.defined()) accumulate(slot->grad, std::move(gradient));
    if (++slot->finished_consumers < slot->consumers || !slot->grad.defined()) return;
    apply_hooks(*node, slot->grad);
    if (!accumulates_) {
      if (slot->is_returned) results_[node] = slot->grad;
    } else if (node->is_leaf()) {
      deliver_to_leaf(*node, std::exchange(slot->grad, {}));
    } else if (node->retains_grad) {
      retain(*node, slot->grad);
    }
  }

  bool accumulates_;
  std::vector<std::shared_ptr<TapeNode>> roots_;
  std::vector<TapeNode*> ops_;  // The latest first.
  std::unordered_map<const TapeNode*, GradientSlot> slots_;
  std::unordered_map<const TapeNode*, Tensor> results_;
  bool detects_nan_ = detects_nan();
  DetectNan inner_ops_{false};
  NoGrad no_grad_;
};

/// Checks a tensor that backward starts from, and returns its gradient.
Tensor seed_gradient(std::string_view op, std::string_view role, const Tensor& root,
                     const Tensor& gradient) {
  check_defined(op, role, root);
  if (!root.requires_grad()) {
    fail("{}: {} does not depend on any that requires a gradient, or was computed under NoGrad", op,
         role);
  }
  if (!gradient.defined() && root.numel() != 1) {
    fail("{}: {} {} has {} elements, so it needs a gradient of that shape", op, role, root.shape(),
         root.numel());
  }
  check_optional(op, "the gradient", gradient, root.shape(), root.dtype());
  return gradient.defined() ? gradient.detach() : ones_like(root);
}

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
  const TapeNode& node = *step.node.inputs[input];
  const bool is_seen = node.is_leaf() || node.retains_grad || node.hooks || slot.is_returned;
  return slot.finished_consumers + 1 == slot.consumers && !slot.grad.defined() && !is_seen;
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
  std::vector<Tensor> seeds;
  seeds.push_back(seed_gradient("backward", "the tensor", *this, gradient));
  link_backward_kernels();
  Replay({this, 1}, {}).run(std::move(seeds), options.retain_graph);
}

std::vector<Tensor> autograd::grad(const TensorList& outputs, const TensorList& inputs,
                                   const TensorList& grad_outputs, const GradOptions& options) {
  constexpr std::string_view kName = "autograd::grad";
  if (outputs.empty() || inputs.empty()) fail("{}: it needs an output and an input", kName);
  if (!grad_outputs.empty() && grad_outputs.size() != outputs.size()) {
    fail("{}: there are {} grad_outputs for {} outputs", kName, grad_outputs.size(),
         outputs.size());
  }
  std::vector<Tensor> seeds(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    seeds[i] = seed_gradient(kName, "the output tensor", outputs[i],
                             grad_outputs.empty() ? Tensor() : grad_outputs[i]);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    check_defined(kName, "an input", inputs[i]);
    if (!inputs[i].requires_grad()) fail("{}: input {} does not require a gradient", kName, i);
  }

  link_backward_kernels();
  Replay replay(outputs, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (options.allow_unused || replay.reaches(inputs[i])) continue;
    fail("{}: no output depends on input {}; if that is expected, give {{.allow_unused = true}}",
         kName, i);
  }
  replay.run(std::move(seeds), options.retain_graph);
  std::vector<Tensor> gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (replay.reaches(inputs[i])) gradients[i] = replay.result(inputs[i]);
  }
  return gradients;
}

}  // namespace linnet
