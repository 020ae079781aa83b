#include <linnet/loader.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "core/internal/threads.h"
#include "vision/data/src/batch_job.h"
#include "vision/data/src/prefetcher.h"
#include "vision/data/src/samplers.h"

namespace linnet::data {
namespace {

// Mixed into the seed, so that these draws are independent of the loader's others and of dropout's.
constexpr std::uint64_t kReplacementStream = 0x7374616E64696E00;
/// A sampler may draw only unreadable samples, though most of the dataset can be read.
constexpr int kMostReplacements = 1000;

Batch without_samples(Batch batch) {
  batch.images = without_rows(batch.images);
  if (batch.labels.defined()) batch.labels = without_rows(batch.labels);
  for (Tensor& input : batch.inputs) input = without_rows(input);
  for (auto& target : batch.targets) target.second = without_rows(target.second);
  batch.indices.clear();
  return batch;
}

}  // namespace

std::uint64_t choose_seed(const LoaderOptions& options) {
  if (options.seed) return *options.seed;
  if (!options.shuffle && !options.balance && !options.sampler && !options.transform &&
      options.augment == Augment::None) {
    return 0;
  }
  const RandomState state = next_random_state();
  // The first draw after `manual_seed(s)` gives s itself.
  return state.step == 0 ? state.seed : Generator(state.seed, state.step).bits();
}

Loader::Loader(Dataset dataset, LoaderOptions options)
    : dataset_(std::move(dataset)),
      options_(std::move(options)),
      unreadable_(dataset_.size()),
      prefetcher_(std::make_unique<detail::Prefetcher>()) {
  if (options_.batch_size < 1) {
    fail("Loader: batch_size must be positive, not {}", options_.batch_size);
  }
  if (options_.shard.index < 0 || options_.shard.index >= options_.shard.count) {
    fail("Loader: there is no shard {} among {}", options_.shard.index, options_.shard.count);
  }
  if (const int threads = options_.background_threads.value_or(0); threads < 0) {
    fail("Loader: background_threads {} is negative", threads);
  }
  if (options_.balance && options_.sampler) fail("Loader: give either balance or a sampler");
  if (options_.balance) options_.sampler = balanced_sampler();
  options_.seed = choose_seed(options_);
  pipeline_ = std::make_shared<const detail::Pipeline>(dataset_, options_);
  order_ = epoch_order(dataset_, options_, ordered_epoch_);
}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::int64_t Loader::size() const {
  const std::int64_t full = std::ssize(order_) / options_.batch_size;
  const std::int64_t rest = std::ssize(order_) % options_.batch_size;
  return rest == 0 || (rest == 1 && full > 0) ? full : full + 1;
}

void Loader::seek(std::int64_t epoch, std::int64_t batch) {
  if (epoch < 0) fail("Loader::seek: epoch {} is negative", epoch);
  if (batch < 0 || batch > size()) {
    fail("Loader::seek: batch {} is outside an epoch of {} batches", batch, size());
  }
  next_epoch_ = epoch;
  next_batch_ = batch;
}

Loader::Iterator Loader::begin() {
  Iterator iterator;
  iterator.loader_ = this;
  iterator.epoch_ = next_epoch_++;
  iterator.next_ = std::exchange(next_batch_, 0);
  return ++iterator;
}

Loader::Iterator& Loader::Iterator::operator++() {
  batch_ = {};
  while (!batch_.images.defined() && next_ < loader_->size()) {
    batch_ = loader_->load(epoch_, next_++);
  }
  return *this;
}

std::pair<std::int64_t, std::int64_t> Loader::locate(std::int64_t epoch, std::int64_t batch) {
  if (epoch < 0 || batch < 0 || batch >= size()) {
    fail("Loader: there is no batch {} in epoch {}; each has {}", batch, epoch, size());
  }
  if (ordered_epoch_ != epoch) {
    std::vector<std::int64_t> order = epoch_order(dataset_, options_, epoch);
    if (order.size() != order_.size()) {
      fail(
          "Loader: the sampler gave {} indices for epoch {}, but {} before. It must give as many "
          "each time",
          order.size(), epoch, order_.size());
    }
    order_ = std::move(order);
    ordered_epoch_ = epoch;
  }
  if (options_.even_batches) {
    const Range places = share(std::ssize(order_), batch, size());
    return {places.begin, places.size()};
  }
  const std::int64_t first = batch * options_.batch_size;
  return {first, batch + 1 == size() ? std::ssize(order_) - first : options_.batch_size};
}

std::vector<std::int64_t> Loader::planned_indices(std::int64_t epoch, std::int64_t batch) {
  const auto [first, count] = locate(epoch, batch);
  const Range mine = share(count, options_.shard.index, options_.shard.count);
  return {order_.begin() + first + mine.begin, order_.begin() + first + mine.end};
}

std::shared_ptr<detail::BatchJob> Loader::job_for(std::int64_t first, std::int64_t count) const {
  return std::make_shared<detail::BatchJob>(pipeline_, ordered_epoch_, first,
                                            std::span(order_).subspan(first, count));
}

std::shared_ptr<detail::BatchJob> Loader::shard_job(std::int64_t epoch, std::int64_t batch) {
  const auto [first, count] = locate(epoch, batch);
  const Range mine = share(count, options_.shard.index, options_.shard.count);
  std::shared_ptr<detail::BatchJob> started = prefetcher_->take(epoch, first + mine.begin);
  return started && started->size() == mine.size() ? started
                                                   : job_for(first + mine.begin, mine.size());
}

Batch Loader::finish(detail::BatchJob& job) {
  job.complete();
  std::vector<Skipped> lost;
  for (std::int64_t i = 0; i < job.size(); ++i) {
    const detail::BatchJob::Slot& slot = job.slot(i);
    if (!slot.unreadable) continue;
    Generator replacements(options_.seed.value_or(0) ^ kReplacementStream, job.epoch(),
                           job.first() + i);
    for (int tries = 0; slot.unreadable; ++tries) {
      lost.push_back({dataset_.name(slot.index), *slot.unreadable});
      note_unreadable(slot.index, lost.back().cause);
      if (!options_.shuffle && !options_.sampler) break;
      if (tries == kMostReplacements) {
        fail("Loader: hardly any of the sampler's images can be read, such as {}: {}",
             lost.back().name, lost.back().cause);
      }
      job.replace(i, order_[replacements.below(std::ssize(order_))]);
    }
  }
  Batch batch = job.stack();
  batch.skipped = std::move(lost);
  return batch;
}

Batch Loader::load(std::int64_t epoch, std::int64_t batch) {
  Batch loaded = finish(*shard_job(epoch, batch));
  indices_ = loaded.indices;

  // Every shard has to yield as many batches, so an empty one borrows its shape from another.
  const auto [first, count] = locate(epoch, batch);
  for (std::int64_t i = 0; i < count && options_.shard.count > 1 && !loaded.images.defined(); ++i) {
    Batch other = finish(*job_for(first + i, 1));
    other.skipped.insert(other.skipped.begin(), loaded.skipped.begin(), loaded.skipped.end());
    loaded = other.images.defined() ? without_samples(std::move(other)) : std::move(other);
  }

  const int threads = options_.background_threads.value_or(std::min(spare_cores(), num_threads()));
  if (threads > 0 && batch + 1 < size()) prefetcher_->start(shard_job(epoch, batch + 1), threads);
  return loaded;
}

void Loader::stop_background_threads() { prefetcher_ = std::make_unique<detail::Prefetcher>(); }

void Loader::note_unreadable(std::int64_t index, const std::string& cause) {
  if (!unreadable_[index]) skipped_.push_back({dataset_.name(index), cause});
  unreadable_[index] = true;
  if (2 * std::ssize(skipped_) > dataset_.size()) {
    fail("Loader: {} of the {} images cannot be read, such as {}: {}", skipped_.size(),
         dataset_.size(), dataset_.name(index), cause);
  }
}

}  // namespace linnet::data
