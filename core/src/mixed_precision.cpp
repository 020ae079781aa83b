#include <linnet/mixed_precision.h>

#include <linnet/runtime.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/internal/bfloat16.h"
#include "core/internal/check.h"
#include "core/internal/machine.h"
#include "core/internal/precision.h"

namespace linnet {
namespace {

constexpr std::array<std::string_view, 4> kPrecisionNames = {"fp32", "bf16", "int16", "bf16+int16"};

thread_local Precision thread_precision = Precision::Float32;

}  // namespace

std::string_view to_string(Precision precision) {
  return kPrecisionNames.at(static_cast<std::size_t>(precision));
}

Precision parse_precision(std::string_view name) {
  const auto* const found = std::find(kPrecisionNames.begin(), kPrecisionNames.end(), name);
  if (found == kPrecisionNames.end())
    fail("parse_precision: '{}' is none of fp32, bf16, int16 and bf16+int16", name);
  return static_cast<Precision>(found - kPrecisionNames.begin());
}

// Over three seeds on each of four datasets, int16 scored within 1 point of float32. MobileNetV2's
// logits err by about 0.001 in int16, and by 0.05 in bfloat16.
Precision fastest_precision() {
  const bool takes_int16 = has_int16_products();
  if (mixed_precision_is_faster())
    return takes_int16 ? Precision::BFloat16AndInt16 : Precision::BFloat16;
  return takes_int16 ? Precision::Int16 : Precision::Float32;
}

Precision detail::exchange_precision(Precision precision) {
  return std::exchange(thread_precision, precision);
}

// The kernels' library overrides this, in a program that has it.
[[gnu::weak]] void detail::link_int16_kernels() {}

Precision current_precision() { return thread_precision; }
bool mixed_precision_enabled() { return thread_precision != Precision::Float32; }

bool has_int16_products() {
#ifdef __x86_64__
  // Without VNNI, AVX-512 has no more ports for integers than for floats, and needs two
  // instructions for a multiply-add.
  return active_isa() >= Isa::Avx512 ? __builtin_cpu_supports("avx512vnni") != 0
                                     : active_isa() >= Isa::Avx2;
#else
  return false;
#endif
}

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
