#include "vision/train/internal/distributed/replica.h"

#include <linnet/autograd.h>

#include <cmath>
#include <numeric>

#include "core/internal/check.h"
#include "core/internal/digest.h"
#include "vision/train/internal/distributed/gradient_sum.h"

namespace linnet::distributed {
namespace {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

std::string describe_layout(const NamedTensors& tensors) {
  Digest hash;
  std::int64_t values = 0;
  for (const auto& [name, tensor] : tensors) {
    hash.add(fmt::format("{}{}{}{}", name, tensor.dtype(), tensor.shape(), tensor.strides()));
    values += tensor.numel();
  }
  return fmt::format("{} values in {} tensors, layout {:016x}", values, tensors.size(),
                     hash.value());
}

void copy_from_rank_0(const ProcessGroup& group, const NamedTensors& tensors) {
  if (group.alone()) return;
  const NoGrad no_grad;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.numel() == 0) continue;
    std::string bytes(tensor.numel() * size_of(tensor.dtype()), '\0');
    from_memory(bytes.data(), tensor.shape(), tensor.dtype()).copy_(tensor);
    bytes = group.broadcast("copying the model", std::move(bytes));
    tensor.copy_(from_memory(bytes.data(), tensor.shape(), tensor.dtype()));
  }
}

std::vector<kernels::ChannelSums> gather_channel_sums(const ProcessGroup& group,
                                                      const kernels::ChannelSums& mine) {
  std::vector<double> packed = mine.first;  // first, second, count
  packed.insert(packed.end(), mine.second.begin(), mine.second.end());
  packed.push_back(mine.count);
  const std::int64_t channels = std::ssize(mine.first);
  std::vector<kernels::ChannelSums> all;
  for (const auto& sums : group.gather_lists(fmt::format("batch norm of {}", channels), packed)) {
    const auto second = sums.begin() + channels;
    all.push_back({sums.back(), {sums.begin(), second}, {second, second + channels}});
  }
  return all;
}

/// Which of the parameters need a gradient, as a number that the ranks can compare.
std::uint64_t trainable_pattern(const nn::Module& model) {
  Digest hash;
  for (const Tensor& parameter : model.parameters()) {
    hash.add(parameter.requires_grad() ? to_string(parameter.dtype()) : "frozen");
  }
  return hash.value();
}

}  // namespace

Replica::Replica(ProcessGroup group, nn::Module& model, const DataParallelOptions& options)
    : group_(group), model_(model), options_(options) {
  if (options.bucket_bytes < 1) {
    fail("DataParallel: bucket_bytes is {}, but must be at least 1", options.bucket_bytes);
  }
  if (group_.alone()) return;
  group_.check_same("DataParallel",
                    {{"the set of parameters", describe_layout(model.named_parameters())},
                     {"the set of buffers", describe_layout(model.named_buffers())},
                     {"sync_batch_norm", fmt::to_string(options.sync_batch_norm)},
                     {"bucket_bytes", fmt::to_string(options.bucket_bytes)}});
  copy_from_rank_0(group_, model.named_parameters());
  take_buffers_of_rank_0();
}

void Replica::take_buffers_of_rank_0() const { copy_from_rank_0(group_, model_.named_buffers()); }

BatchShare Replica::begin_batch(std::int64_t samples, bool force_sync) {
  BatchShare share{.samples = samples, .total = samples};
  share_of_batch_ = 1;
  if (group_.alone()) return share;

  struct Announcement {
    std::int64_t samples;
    std::uint64_t trainable;
  };
  const auto shards = group_.gather("forward", Announcement{samples, trainable_pattern(model_)});
  bool sync = options_.sync_batch_norm || force_sync;
  share.total = 0;
  for (int rank = 0; rank < group_.size(); ++rank) {
    if (shards[rank].trainable != shards[0].trainable) {
      group_.fail_all(fmt::format("DataParallel: ranks 0 and {} train different parameters", rank));
    }
    if (rank == group_.rank()) share.first = share.total;
    share.total += shards[rank].samples;
    // One sample has no statistics to speak of.
    sync = sync || shards[rank].samples < 2;
  }
  if (share.total == 0) group_.fail_all("DataParallel: the batch is empty on every rank");
  // A batch of one is left to batch norm, which refuses it or not as in a single process.
  if (sync && share.total > 1) {
    share.gather_ranks = [group = group_](const kernels::ChannelSums& mine) {
      return gather_channel_sums(group, mine);
    };
  }
  share_of_batch_ = static_cast<double>(samples) / static_cast<double>(share.total);
  return share;
}

/// What this rank's loss counts for in that of the whole batch.
double Replica::weight_of(std::optional<double> divisor) const {
  if (!share_of_batch_) fail("DataParallel::backward: the loss has to come from its forward");
  if (!divisor) return *share_of_batch_;
  if (!std::isfinite(*divisor) || *divisor < 0) {
    fail("DataParallel::backward: the divisor is {}, but must be finite and not negative",
         *divisor);
  }
  const std::vector<double> divisors = group_.gather("weighing the loss", *divisor);
  const double total = std::accumulate(divisors.begin(), divisors.end(), 0.0);
  if (total == 0) group_.fail_all("DataParallel::backward: the divisor is 0 on every rank");
  return *divisor / total;
}

double Replica::backward(const Tensor& loss, std::optional<double> divisor) {
  check_floating("DataParallel::backward", "the loss", loss);
  if (loss.numel() != 1) {
    fail("DataParallel::backward: the loss {} has {} elements, but must have 1", loss.shape(),
         loss.numel());
  }
  const double weight = weight_of(divisor);
  const auto value = loss.item<double>();
  if (group_.alone()) {
    loss.backward();
    return value;
  }

  std::vector<Tensor> trainable = model_.parameters();
  std::erase_if(trainable, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  GradientSum sum(group_.transport(), trainable, options_.bucket_bytes);
  // The weight goes in at the start, since synchronised batch norm mixes the ranks' gradients.
  loss.backward(full(loss.shape(), weight, loss.dtype()));
  sum.send_rest();
  // The mean of an empty shard is NaN.
  const std::vector<double> parts = group_.gather("backward", weight == 0 ? 0 : weight * value);
  sum.finish();
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace linnet::distributed
