#include "core/internal/storage.h"

#include <utility>

#include "core/internal/launch.h"
#include "core/src/pass_counter.h"

namespace linnet {

Storage::Storage(std::size_t bytes) : bytes_(bytes), buffer_(bytes), data_(buffer_.data()) {}

Storage::Storage(std::shared_ptr<void> external)
    : data_(static_cast<std::byte*>(external.get())),
      external_(std::move(external)),
      exposed_(true) {}

Storage::Storage(std::size_t bytes, std::shared_ptr<const Pending> pending)
    : bytes_(bytes), pending_(std::move(pending)) {}

void Storage::materialise() {
  const std::lock_guard lock(mutex_);
  if (!pending_) return;
  buffer_ = Buffer(bytes_);
  data_ = buffer_.data();
  pending_->write(data_);
  pending_.reset();
  PassCounter::note(&Passes::writes, bytes_);
  PassCounter::note(&Passes::materialised, bytes_);
}

const std::byte* Storage::read() {
  if (LaunchRecorder* const recorder = LaunchRecorder::active()) recorder->note_access(*this);
  materialise();
  PassCounter::note(&Passes::reads, bytes_);
  return data_;
}

std::byte* Storage::write() {
  if (LaunchRecorder* const recorder = LaunchRecorder::active()) recorder->note_access(*this);
  materialise();
  PassCounter::note(&Passes::writes, bytes_);
  std::vector<std::weak_ptr<Storage>> dependents;
  {
    const std::lock_guard lock(mutex_);
    dependents = dependents_;
    summary_.reset();
  }
  // Without the lock, since they read this storage.
  for (const std::weak_ptr<Storage>& dependent : dependents) {
    if (const std::shared_ptr<Storage> alive = dependent.lock()) alive->materialise();
  }
  ++version_;
  return data_;
}

std::byte* Storage::expose() {
  exposed_ = true;
  return write();
}

std::shared_ptr<const Pending> Storage::pending() const {
  const std::lock_guard lock(mutex_);
  return pending_;
}

void Storage::add_dependent(const std::shared_ptr<Storage>& dependent) {
  const std::lock_guard lock(mutex_);
  std::erase_if(dependents_, [](const std::weak_ptr<Storage>& old) { return old.expired(); });
  dependents_.push_back(dependent);
}

std::shared_ptr<const Summary> Storage::summary() const {
  const std::lock_guard lock(mutex_);
  return summary_;
}

void Storage::set_summary(std::shared_ptr<const Summary> summary) {
  const std::lock_guard lock(mutex_);
  if (!exposed_) summary_ = std::move(summary);
}

}  // namespace linnet
