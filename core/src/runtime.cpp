#include <linnet/runtime.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <iterator>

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

/// The instruction sets that this build has kernels for: see cmake/InstructionSets.cmake.
constexpr Isa kBuiltIsas[] = {
#ifndef LINNET_WITHOUT_BASELINE
    Isa::Baseline,
#endif
#ifndef LINNET_WITHOUT_AVX2
    Isa::Avx2,
#endif
#ifndef LINNET_WITHOUT_AVX512
    Isa::Avx512,
#endif
};

void require_built(Isa isa) {
#ifdef LINNET_WITHOUT_AVX2
  if (!__builtin_cpu_supports("avx512vnni")) isa = std::min(isa, Isa::Avx2);  // For bytes.
#endif
  if (std::ranges::count(kBuiltIsas, isa) > 0 || isa > std::ranges::max(kBuiltIsas)) return;
  fail(
      "this build was made for one CPU, and has no {} kernels. For all of them, run scripts/build "
      "-DLINNET_ALL_ISAS=ON",
      to_string(isa));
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
  require_built(best);
  std::vector<Isa> isas;
  std::ranges::copy_if(kBuiltIsas, std::back_inserter(isas), [&](Isa isa) { return isa <= best; });
  return isas;
}

Isa active_isa() { return isa_setting(); }

void set_isa(Isa isa) {
  require_built(isa);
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
