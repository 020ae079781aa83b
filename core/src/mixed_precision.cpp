#include <linnet/mixed_precision.h>

#include <linnet/runtime.h>
#include <utility>

#include "core/internal/bfloat16.h"
#include "core/internal/machine.h"

namespace linnet {
namespace {

thread_local bool mixed_precision_mode = false;

}  // namespace

MixedPrecision::MixedPrecision(bool enabled)
    : was_enabled_(std::exchange(mixed_precision_mode, enabled)) {}
MixedPrecision::~MixedPrecision() { mixed_precision_mode = was_enabled_; }
bool mixed_precision_enabled() { return mixed_precision_mode; }

bool mixed_precision_is_faster() {
#ifdef __x86_64__
  // Intel's vector product of bfloat16 is slower than its float32 one.
  return kCpuHasBFloat16 && active_isa() >= Isa::Avx512 &&
         (!__builtin_cpu_is("intel") || can_use_amx());
#else
  return false;
#endif
}

}  // namespace linnet
