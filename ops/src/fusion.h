#pragma once

#include <linnet/autograd.h>

#include <memory>
#include <optional>

#include "core/src/storage.h"
#include "ops/src/kernels/tile.h"

// Joins tensors to the kernels' tile loads and stores. docs/architecture.md gives the rules.
namespace linnet {

/// A kernels::Source that owns its tensors: what a pending tensor holds in place of values.
struct Recipe final : Pending {
  /// Channels-last, with at least two axes.
  explicit Recipe(const Tensor& raw) : values(raw.detach()) {}

  kernels::Source source() const;
  std::int64_t rows() const;
  void write(std::byte* destination) const override;

  Tensor values;
  Tensor constants;  // [kConstantCount, C], or none.
  Tensor gradient;   // Laid out like `values`, or none.
  kernels::Activation activation = kernels::Activation::None;
};

/// The recipe of a tensor that is the whole of a pending storage; otherwise null.
std::shared_ptr<const Recipe> pending_recipe(const Tensor& tensor);

/// Whether the tensor is pending or stored in bfloat16, so that any other reader would first have
/// to write it out.
bool reads_best_as_rows(const Tensor& tensor);

/// How to read any tensor as rows: by its own recipe, or as channels-last values, copied if need
/// be.
Recipe as_rows(const Tensor& tensor);

/// A tensor of the recipe's values. It is pending unless fusion is off or they could change unseen.
Tensor defer(const Recipe& recipe);

/// A pass that only gathers; `input` is as for a kernels::Sink.
kernels::ChannelSums gather_rows(const Recipe& rows, kernels::Gather gather,
                                 const kernels::Source& input = {});

/// The statistics that the kernel which wrote `tensor` gathered, if they still hold.
std::optional<kernels::ChannelSums> known_moments(const Tensor& tensor);
/// Likewise, the sums that the batch norm with these constants needs from its output's gradient.
std::optional<kernels::ChannelSums> known_gradient_sums(const Tensor& gradient,
                                                        const Tensor& constants);

/// A channels-last tensor that a kernel is about to write through a Sink.
class RowOutput {
 public:
  /// If `may_narrow`, float32 images of some width are stored in bfloat16.
  RowOutput(const Shape& shape, DType dtype, bool may_narrow);

  /// Gathers statistics for a batch norm that may follow.
  void gather_moments();
  /// Takes the rows, which are the gradient of `input`, back through its activation, and gathers
  /// the sums for its batch norm.
  void pass_back_through(const Recipe& input);
  /// Does so if the rows are the gradient of the op's input 0, which is `input`, that is pending,
  /// and the op is its only consumer.
  void fuse_backward(const BackwardContext& context, const Tensor& input);

  kernels::Sink& sink() { return sink_; }
  Tensor finish();

 private:
  Tensor tensor_;
  kernels::Sink sink_;
  std::optional<Recipe> input_;
};

// Untyped pointers to a tensor's first element, for the kernels. Null for a tensor that is none.
const void* read_address(const Tensor& tensor);
void* write_address(const Tensor& tensor);

}  // namespace linnet
