#include <linnet/distributed.h>

#include "core/internal/check.h"
#include "vision/train/internal/distributed/replica.h"
#include "vision/train/internal/fingerprint.h"

namespace linnet::distributed {

int rank() { return ProcessGroup::world().rank(); }
int world_size() { return ProcessGroup::world().size(); }

DataParallel::DataParallel(nn::Module& model, const DataParallelOptions& options)
    : replica_(std::make_unique<Replica>(ProcessGroup::world(), model, options)) {}

DataParallel::DataParallel(DataParallel&&) noexcept = default;
DataParallel& DataParallel::operator=(DataParallel&&) noexcept = default;
DataParallel::~DataParallel() = default;

data::Loader DataParallel::loader(const data::Dataset& dataset, data::LoaderOptions options) const {
  constexpr std::string_view kStep = "DataParallel::loader";
  const ProcessGroup& group = replica_->group();
  group.check_same(kStep, {{"the dataset", training::fingerprint(dataset)},
                           {"preprocessing", training::describe(dataset.preprocessing())},
                           {"batch_size", fmt::to_string(options.batch_size)},
                           {"shuffle", fmt::to_string(options.shuffle)},
                           {"augment", std::string(to_string(options.augment))},
                           {"balance", fmt::to_string(options.balance)},
                           {"sampler", options.sampler ? "given" : "none"}});
  options.seed = group.gather(kStep, data::choose_seed(options))[0];
  options.shard = group.shard();
  return data::Loader(dataset, std::move(options));
}

Tensor DataParallel::forward(const Tensor& shard) {
  check_defined("DataParallel::forward", "the shard", shard);
  if (shard.dim() == 0) fail("DataParallel::forward: the shard is a scalar, but must be [n, ...]");
  const ScopedBatchShare share(replica_->begin_batch(shard.size(0)));
  return replica_->model()(shard);
}

double DataParallel::backward(const Tensor& loss) { return replica_->backward(loss); }

double DataParallel::backward(const Tensor& loss, double divisor) {
  return replica_->backward(loss, divisor);
}

}  // namespace linnet::distributed
