#pragma once

#include <linnet/autograd.h>

#include <memory>
#include <optional>

#include "core/internal/launch.h"
#include "core/internal/storage.h"
#include "ops/kernels/tile/tile.h"

// Joins tensors to the kernels' tile loads and stores. docs/architecture.md gives the rules.
namespace linnet {

class Expansion;

/// A kernels::Prologue that owns its tensors: what a pending tensor holds in place of values.
struct DeferredAffine final : Pending {
  /// Channels-last, with at least two axes.
  explicit DeferredAffine(const Tensor& raw) : values(raw.detach()) {}

  kernels::Prologue prologue() const;
  std::int64_t rows() const;
  void write(std::byte* destination) const override;

  Tensor values;
  Tensor constants;  // [kConstantCount, C], or none.
  Tensor gradient;   // Laid out like `values`, or none.
  kernels::Activation activation;
  Tensor gates;  // [N, C, 1, 1] and contiguous, or none.

  /// Stands for `values`, for a kernel that takes factors.
  std::shared_ptr<const Expansion> expansion;
  /// If `values` is a slice of wider rows, the channels of those; otherwise 0.
  std::int64_t whole_channels = 0;
};

/// Whether `tensor` shows its storage just as a channels-last tensor of this shape wrote it.
bool is_whole(const Tensor& tensor, const Shape& shape);

/// A channels-last tensor whose values are formed from `source`, before that is next written.
Tensor pending_tensor(const Shape& shape, const DeferredAffine& source,
                      std::shared_ptr<const Pending> pending);

/// The deferred affine of a tensor that is the whole of a pending storage; otherwise null.
std::shared_ptr<const DeferredAffine> pending_affine(const Tensor& tensor);

/// Whether the tensor is pending or stored in bfloat16, so that any other reader would first have
/// to write it out.
bool reads_best_as_rows(const Tensor& tensor);

/// How to read any tensor as rows: by its own deferred affine, or as channels-last values, copied
/// if need be.
DeferredAffine as_rows(const Tensor& tensor);
/// How the depthwise kernel reads a tensor as rows. Unlike `as_rows`, it leaves an Expansion
/// pending.
DeferredAffine as_rows_or_factors(const Tensor& tensor);
/// How the passes of rows.h and an addend read a tensor as rows. Unlike `as_rows`, it does not copy
/// a slice of channels.
DeferredAffine as_rows_or_slice(const Tensor& tensor);

/// A tensor of the affine's values. It is pending unless fusion is off or they could change unseen.
Tensor defer(const DeferredAffine& affine);

/// Forms the rows straight in the channels of channels-last `output` from `first_channel` on.
void write_channels(const DeferredAffine& rows, const Tensor& output, std::int64_t first_channel);

/// A pass that only gathers; `input` is as for a kernels::Epilogue.
kernels::ChannelSums gather_rows(const DeferredAffine& rows, kernels::Gather gather,
                                 const kernels::Prologue& input = {});

/// The statistics of `tensor`, if it need not be read for them.
std::optional<kernels::ChannelSums> known_moments(const Tensor& tensor);
/// The sums that the batch norm with these constants needs from its output's gradient, if that need
/// not be read for them.
std::optional<kernels::ChannelSums> known_gradient_sums(const Tensor& gradient,
                                                        const Tensor& constants);
/// Returns the sum of each channel of a gradient, which is a bias's gradient. A tile store gathers
/// it, in a pass of its own unless it did so when it wrote the gradient.
std::vector<double> gradient_totals(const DeferredAffine& gradient);

/// A channels-last tensor that a kernel is about to write through an Epilogue.
class RowOutput {
 public:
  /// If `allows_bfloat16`, float32 images of some width are stored in bfloat16.
  RowOutput(const Shape& shape, DType dtype, bool allows_bfloat16);

  /// For the gradient of the op's input 0, which has this shape and, unless null, this pending
  /// affine. It adds what other consumers have given, and if that makes the gradient whole, takes
  /// it back through the affine.
  static RowOutput for_input_gradient(const BackwardContext& context, const Shape& shape,
                                      DType dtype, const DeferredAffine* affine,
                                      bool allows_bfloat16);

  /// Adds these rows to the kernel's.
  void add(const DeferredAffine& addend);
  /// Gathers statistics for a batch norm that may follow.
  void gather_moments();
  /// Takes the rows, which are the gradient of `input`, back through its activation, and gathers
  /// the sums for its batch norm.
  void pass_back_through(const DeferredAffine& input);
  kernels::Epilogue& epilogue() { return epilogue_; }
  Tensor finish();

 private:
  Tensor tensor_;
  kernels::Epilogue epilogue_;
  std::optional<DeferredAffine> input_;
  std::optional<DeferredAffine> addend_;
};

/// Launches `kernel(the rows of input, the address of output)`.
template <typename Function>
void launch_on_rows(const Tensor& input, const Tensor& output, const Function& kernel) {
  if (reads_best_as_rows(input)) return kernel(as_rows(input).prologue(), write_address(output));
  launch({input.contiguous(Layout::ChannelsLast)}, output,
         [kernel, dtype = input.dtype(), channels = input.size(1)](const KernelCall& call) {
           kernel(kernels::Prologue{dtype, channels, call.inputs[0]}, call.output);
         });
}

}  // namespace linnet
