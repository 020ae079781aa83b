#include <hwy/targets.h>
#include <linnet/runtime.h>
#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/src/check.h"

namespace linnet {
namespace {

constexpr int kMaxThreads = 1024;

std::atomic<int>& thread_setting() {
  static std::atomic<int> threads = omp_get_max_threads();
  return threads;
}

std::atomic<Isa>& isa_setting() {
  static std::atomic<Isa> isa = supported_isas().back();
  return isa;
}

std::atomic<bool> fusion_setting = true;

Isa isa_cap() {
  const char* name = std::getenv("LINNET_ISA");
  if (name == nullptr || *name == '\0') return Isa::Avx512;
  for (const Isa isa : {Isa::Baseline, Isa::Avx2, Isa::Avx512}) {
    if (to_string(isa) == name) return isa;
  }
  fail("LINNET_ISA is \"{}\", but must be baseline, avx2 or avx512", name);
}

}  // namespace

int num_threads() { return thread_setting(); }

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads) {
    fail("set_num_threads: the count is {}, but must be from 1 to {}", count, kMaxThreads);
  }
  thread_setting() = count;
}

std::string_view to_string(Isa isa) {
  return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "baseline";
}

std::vector<Isa> supported_isas() {
  const std::int64_t targets = hwy::SupportedTargets();
  const Isa cap = isa_cap();
  std::vector<Isa> isas = {Isa::Baseline};
  if ((targets & HWY_AVX2) != 0 && cap >= Isa::Avx2) isas.push_back(Isa::Avx2);
  if ((targets & HWY_AVX3) != 0 && cap >= Isa::Avx512) isas.push_back(Isa::Avx512);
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
