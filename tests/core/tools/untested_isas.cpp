// Says which kernels the tests could not run here. scripts/test ends with it.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linnet/runtime.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/internal/bfloat16.h"
#include "core/internal/machine.h"

int main() {
  using linnet::Isa;
  const std::vector<Isa> isas = linnet::supported_isas();
  bool has_vnni = false;
  bool is_x86 = false;
#ifdef __x86_64__
  has_vnni = __builtin_cpu_supports("avx512vnni") != 0;
  is_x86 = true;
#endif
  const bool has_avx512 = isas.back() == Isa::Avx512;
  std::vector<std::string_view> tested;
  std::vector<std::string_view> untested;
  for (const auto& [name, was_run] : {std::pair{"plain x86-64", is_x86},
                                      {"AVX2", std::ranges::count(isas, Isa::Avx2) > 0},
                                      {"AVX-VNNI", std::ranges::count(isas, Isa::AvxVnni) > 0},
                                      {"AVX-512", has_avx512},
                                      {"AVX-512 VNNI", has_avx512 && has_vnni},
                                      {"AVX-512 BF16", has_avx512 && linnet::kCpuHasBFloat16},
                                      {"AMX", has_avx512 && linnet::can_use_amx()},
                                      {"Arm NEON", !is_x86},
                                      {"Arm dot products", isas.back() == Isa::DotProd}}) {
    (was_run ? tested : untested).emplace_back(name);
  }
  fmt::print("Kernels tested: {}\nNot tested on this CPU, in this build: {}\n",
             fmt::join(tested, ", "), fmt::join(untested, ", "));
}
