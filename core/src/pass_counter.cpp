#include "core/src/pass_counter.h"

#include <utility>

namespace linnet {
namespace {

thread_local PassCounter* active_counter = nullptr;

}  // namespace

PassCounter::PassCounter(std::size_t least_bytes)
    : least_bytes_(least_bytes), outer_(std::exchange(active_counter, this)) {}

PassCounter::~PassCounter() { active_counter = outer_; }

void PassCounter::note(std::int64_t Passes::*figure, std::size_t bytes) {
  if (active_counter != nullptr && bytes >= active_counter->least_bytes_) {
    ++(active_counter->passes_.*figure);
  }
}

}  // namespace linnet
