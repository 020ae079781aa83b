#include <linnet/runtime.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/internal/check.h"

namespace linnet {
namespace {

std::atomic<Isa>& isa_setting() {
  static std::atomic<Isa> isa = supported_isas().back();
  return isa;
}

std::atomic<bool> fusion_setting = true;

/// By the features that Highway compiles its AVX2 and AVX3 targets for.
Isa best_isa_of_cpu() {
#ifdef __x86_64__
  __builtin_cpu_init();  // A static object's constructor may be the first to ask.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return Isa::Baseline;
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? Isa::Avx512 : Isa::Avx2;
#else
  return Isa::Baseline;
#endif
}

Isa isa_cap() {
  const char* name = std::getenv("LINNET_ISA");
  if (name == nullptr || *name == '\0') return Isa::Avx512;
  for (const Isa isa : {Isa::Baseline, Isa::Avx2, Isa::Avx512}) {
    if (to_string(isa) == name) return isa;
  }
  fail("LINNET_ISA is \"{}\", but must be baseline, avx2 or avx512", name);
}

}  // namespace

std::string_view to_string(Isa isa) {
  return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "baseline";
}

std::vector<Isa> supported_isas() {
  const Isa best = std::min(isa_cap(), best_isa_of_cpu());
  std::vector<Isa> isas = {Isa::Baseline};
  if (best >= Isa::Avx2) isas.push_back(Isa::Avx2);
  if (best >= Isa::Avx512) isas.push_back(Isa::Avx512);
  return isas;
}

Isa active_isa() { return isa_setting(); }

void set_isa(Isa isa) {
  const std::vector<Isa> isas = supported_isas();
  if (std::find(isas.begin(), isas.end(), isa) == isas.end()) {
    fail("set_isa: {} is beyond {}, the best that this CPU and LINNET_ISA allow", to_string(isa),
         to_string(isas.back()));
  }
  isa_setting() = isa;
}

bool fusion_enabled() { return fusion_setting; }

void set_fusion(bool enabled) { fusion_setting = enabled; }

}  // namespace linnet
