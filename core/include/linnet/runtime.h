#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Process-wide settings. None of them touches the host program's OpenMP or Highway settings.
namespace linnet {

/// Starts as OMP_NUM_THREADS, or else as the physical cores that the CPU quota allows.
int num_threads();
void set_num_threads(int count);

/// The instruction set of the kernels. `Baseline` is what the compiler targets by default, which
/// is NEON on 64-bit Arm. `DotProd` adds Arm's dot products to that, and `AvxVnni` adds 256-bit
/// VNNI to AVX2; both speed up only products of integers.
enum class Isa { Baseline, DotProd, Avx2, AvxVnni, Avx512 };

/// Returns "baseline", "dotprod", "avx2", "avxvnni" or "avx512", which are the names that the
/// LINNET_ISA variable takes as a cap.
std::string_view to_string(Isa isa);
/// The instruction sets that this CPU and this build have and LINNET_ISA allows, best last.
std::vector<Isa> supported_isas();
/// Starts as the best supported one.
Isa active_isa();
void set_isa(Isa isa);

/// Whether batch norm and activations are applied inside their neighbours. Results agree to
/// rounding either way; turning it off serves tests and ablations.
bool fusion_enabled();
void set_fusion(bool enabled);

/// Returns the memory that no tensor uses to the operating system.
void release_cached_memory();

}  // namespace linnet
