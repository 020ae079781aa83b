#include "vision/data/src/batch_job.h"

#include <algorithm>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "core/internal/threads.h"
#include "vision/data/internal/store.h"

namespace linnet::data::detail {

BatchJob::BatchJob(std::shared_ptr<const Pipeline> pipeline, std::int64_t epoch, std::int64_t first,
                   std::span<const std::int64_t> indices)
    : pipeline_(std::move(pipeline)),
      epoch_(epoch),
      first_(first),
      slots_(indices.size()),
      unfinished_(static_cast<int>(indices.size())) {
  for (std::size_t i = 0; i < indices.size(); ++i) slots_[i].index = indices[i];
}

void BatchJob::work() {
  for (std::int64_t i = next_++; i < size(); i = next_++) {
    load_slot(i);
    if (--unfinished_ == 0) unfinished_.notify_all();
  }
}

void BatchJob::complete() {
  const std::int64_t unclaimed = size() - next_;
  if (unclaimed > 0) run_workers(worker_count(unclaimed, 1), [&](int) { work(); });
  for (int count = unfinished_; count > 0; count = unfinished_) unfinished_.wait(count);
}

void BatchJob::replace(std::int64_t i, std::int64_t index) {
  slots_[i] = {.index = index};
  load_slot(i);
}

void BatchJob::load_slot(std::int64_t i) {
  // With one thread, the ops that a transform calls give the same bits wherever they run, and start
  // no thread team.
  const ScopedThreads alone(1);
  Slot& slot = slots_[i];
  try {
    const Sample sample = pipeline_->load(slot.index, epoch_, first_ + i);
    pipeline_->naming(slot.index, [&] { write(i, sample); });
  } catch (const Unreadable& error) {
    slot.unreadable = error.what();
  } catch (...) {
    slot.failure = std::current_exception();
  }
}

void BatchJob::write(std::int64_t i, const Sample& sample) {
  const Preprocessing& input = pipeline_->dataset().preprocessing();
  Slot& slot = slots_[i];
  const int channels = input_channels(sample.image, input);
  slot.shape = {channels, sample.image.height(), sample.image.width()};
  if (pixels_ == nullptr) {
    const std::lock_guard lock(mutex_);
    if (pixels_ == nullptr) {
      normalisation_.emplace("the preprocessing", input, channels);
      shape_ = slot.shape;
      images_ =
          empty({size(), shape_[0], shape_[1], shape_[2]}, DType::Float32, Layout::ChannelsLast);
      pixels_ = images_.mutable_data<float>();
    }
  }
  if (slot.shape == shape_ && normalisation_)
    normalisation_->write(sample.image, pixels_ + i * shape_[0] * shape_[1] * shape_[2]);
  slot.inputs = tensors_of(sample.inputs, input);
  slot.targets = tensors_of(sample.targets, input);
}

Batch BatchJob::stack() const {
  const Dataset& dataset = pipeline_->dataset();
  Batch batch;
  std::vector<const Slot*> kept;
  for (const Slot& slot : slots_) {
    if (slot.failure) std::rethrow_exception(slot.failure);
    if (slot.unreadable) continue;
    kept.push_back(&slot);
    batch.indices.push_back(slot.index);
    if (slot.shape != kept[0]->shape) {
      fail(
          "Loader: {} has shape {}, but {} has {}; give the dataset a preprocessing that sets size "
          "and channels",
          dataset.name(slot.index), slot.shape, dataset.name(kept[0]->index), kept[0]->shape);
    }
    try {
      check_alike(slot.inputs, kept[0]->inputs);
      check_alike(slot.targets, kept[0]->targets);
    } catch (const Error& error) {
      fail("Loader: {} and {} cannot share a batch: {}", dataset.name(slot.index),
           dataset.name(kept[0]->index), error.what());
    }
  }
  if (kept.empty()) return batch;

  batch.images = images_;
  if (std::ssize(kept) < size()) {
    batch.images = empty({std::ssize(kept), shape_[0], shape_[1], shape_[2]}, DType::Float32,
                         Layout::ChannelsLast);
    const std::int64_t stride = shape_[0] * shape_[1] * shape_[2];
    auto* out = batch.images.mutable_data<float>();
    for (const Slot* slot : kept)
      out = std::copy_n(pixels_ + (slot - slots_.data()) * stride, stride, out);
  }
  const auto stacked = [&](std::vector<FieldTensor> Slot::*fields, std::size_t k,
                           std::int64_t rows) {
    std::vector<const FieldTensor*> parts(kept.size());
    std::ranges::transform(kept, parts.begin(), [&](const Slot* of) { return &(of->*fields)[k]; });
    return collate(parts, rows);
  };
  for (std::size_t k = 0; k < kept[0]->inputs.size(); ++k)
    batch.inputs.push_back(stacked(&Slot::inputs, k, 0));
  for (std::size_t k = 0; k < kept[0]->targets.size(); ++k) {
    const Tensor target = stacked(&Slot::targets, k, k == 0 ? pipeline_->least_rows() : 0);
    batch.targets.emplace(kept[0]->targets[k].name, target);
    if (k == 0) batch.labels = target;
  }
  return batch;
}

}  // namespace linnet::data::detail
