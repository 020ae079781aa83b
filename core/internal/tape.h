#pragma once

#include <linnet/autograd.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace linnet {

struct SavedTensor {
  Tensor value;  // Detached, so that saving an op's own output makes no cycle.
  std::uint64_t version = 0;
};

/// The hooks of a tensor, in the order of their calls.
struct GradientHooks {
  /// Each hook is shared, so that it outlives a call in which it removes itself.
  using List = std::vector<std::shared_ptr<const std::function<Tensor(const Tensor&)>>>;

  List incoming;     // From `register_hook`. They may replace the gradient.
  List accumulated;  // From `on_grad_ready`.
};

/// An entry of the tape: a recorded op, or the end point that keeps a leaf's gradient. It lives as
/// long as a tensor reaches it.
struct TapeNode {
  TapeNode(const Tensor& output, std::string op_name);
  ~TapeNode();
  TapeNode(const TapeNode&) = delete;
  TapeNode& operator=(const TapeNode&) = delete;

  bool is_leaf() const { return inputs.empty(); }

  std::string name;
  std::uint64_t sequence;
  Shape shape;
  DType dtype;

  // A recorded op.
  std::vector<std::shared_ptr<TapeNode>> inputs;  // Null where no gradient is needed.
  std::vector<SavedTensor> saved;
  BackwardFunction backward;  // Empty once the saved tensors have been freed.
  std::string arguments;      // For the profiler.
  bool offers_fusion = false;
  bool retains_grad = false;  // Whether it keeps its gradient in `grad`, as a leaf does.

  std::shared_ptr<GradientHooks> hooks;  // Null until one is added.

  // A leaf.
  Shape strides;
  Tensor grad;
  std::mutex grad_mutex;
};

/// What one run of backward knows about a node.
struct GradientSlot {
  Tensor grad;
  int consumers = 0;
  int finished_consumers = 0;
  bool fused = false;
  bool is_returned = false;  // `autograd::grad` returns this gradient, so it must not be fused.
};

namespace detail {

struct BackwardStep {
  const TapeNode& node;
  GradientSlot& slot;
  std::vector<GradientSlot*> inputs;
};

struct OpAccess {
  static BackwardContext context(BackwardStep& step) { return BackwardContext(step); }
  static BackwardStep& step(const BackwardContext& context) { return context.step_; }
};

}  // namespace detail

/// Backward calls this first, so that only programs with a backward link its kernels. core's own
/// definition is weak and does nothing; ops/kernels/link/backward_only.cpp has the one that
/// replaces it.
void link_backward_kernels();

/// The sum of the gradients that other consumers of `input` have given so far, if any. The caller
/// may take it, and add it to its own.
Tensor& earlier_gradient(const BackwardContext& context, std::size_t input);

/// Whether the caller's gradient of `input` goes to an op, with no other to be added to it.
bool is_whole_gradient(const BackwardContext& context, std::size_t input);

// An op may offer to let the consumer of its output do the first part of its backward, such as
// masking by an activation, while the gradient is still in cache.

/// Makes the offer for the op that recorded `output`, if one did.
void offer_backward_fusion(const Tensor& output);

/// Takes up the offer of the op behind `input`. Fails unless the caller's gradient is whole.
bool claim_backward_fusion(const BackwardContext& context, std::size_t input);

/// Whether this op's own offer was taken up.
bool backward_was_fused(const BackwardContext& context);

}  // namespace linnet
