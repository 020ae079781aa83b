#include <linnet/runtime.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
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

constexpr std::array<std::string_view, 5> kIsaNames = {"baseline", "dotprod", "avx2", "avxvnni",
                                                       "avx512"};

/// AVX2 and AVX-512 go by the features that Highway compiles those targets for.
bool cpu_has(Isa isa) {
  if (isa == Isa::Baseline) return true;
#if defined(__x86_64__)
  __builtin_cpu_init();  // A static object's constructor may be the first to ask.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) {
    return false;
  }
  if (isa == Isa::AvxVnni) {  // Clang 14's built-in does not know it.
    unsigned features = 0;
    unsigned unused = 0;
    return __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) != 0 &&
           (features & 1U << 4) != 0;
  }
  return isa == Isa::Avx2 ||
         (isa == Isa::Avx512 && __builtin_cpu_supports("avx512f") &&
          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
          __builtin_cpu_supports("avx512bw"));
#elif defined(__aarch64__) && defined(__ARM_FEATURE_DOTPROD)
  return isa == Isa::DotProd;
#elif defined(__aarch64__) && defined(__linux__)
  return isa == Isa::DotProd && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

/// The instruction sets that this build has kernels for: see cmake/InstructionSets.cmake.
constexpr Isa kBuiltIsas[] = {
#ifndef LINNET_WITHOUT_BASELINE
    Isa::Baseline, Isa::DotProd,
#endif
#ifndef LINNET_WITHOUT_AVX2
    Isa::Avx2,     Isa::AvxVnni,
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
  const auto found = std::ranges::find(kIsaNames, name);
  if (found == kIsaNames.end()) {
    fail("LINNET_ISA is \"{}\", but must be baseline, dotprod, avx2, avxvnni or avx512", name);
  }
  return static_cast<Isa>(found - kIsaNames.begin());
}

}  // namespace

std::string_view to_string(Isa isa) { return kIsaNames.at(static_cast<std::size_t>(isa)); }

std::vector<Isa> supported_isas() {
  Isa best = isa_cap();
  while (!cpu_has(best)) best = static_cast<Isa>(static_cast<int>(best) - 1);
  require_built(best);
  std::vector<Isa> isas;
  std::ranges::copy_if(kBuiltIsas, std::back_inserter(isas),
                       [&](Isa isa) { return isa <= best && cpu_has(isa); });
  return isas;
}

Isa active_isa() { return isa_setting(); }

void set_isa(Isa isa) {
  require_built(isa);
  const std::vector<Isa> isas = supported_isas();
  if (std::find(isas.begin(), isas.end(), isa) == isas.end()) {
    fail("set_isa: this CPU or LINNET_ISA does not allow {}. The best is {}", to_string(isa),
         to_string(isas.back()));
  }
  isa_setting() = isa;
}

bool fusion_enabled() { return fusion_setting; }

void set_fusion(bool enabled) { fusion_setting = enabled; }

}  // namespace linnet
