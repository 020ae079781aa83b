#include "ops/internal/batch_share.h"

#include <utility>

namespace linnet {
namespace {

thread_local BatchShare current_batch_share;

}  // namespace

const BatchShare& batch_share() { return current_batch_share; }

ScopedBatchShare::ScopedBatchShare(BatchShare share)
    : outer_(std::exchange(current_batch_share, std::move(share))) {}

ScopedBatchShare::~ScopedBatchShare() { current_batch_share = std::move(outer_); }

}  // namespace linnet
