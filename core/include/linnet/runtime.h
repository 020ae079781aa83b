#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Process-wide settings. None of them touches the host program's OpenMP or Highway settings.
namespace linnet {

/// Returns the number of threads that ops use. It starts as OMP_NUM_THREADS, or else as the number
/// of physical cores that the CPU quota allows.
int num_threads();
/// Sets the number of threads that ops use in the whole process.
void set_num_threads(int count);

/// An instruction set that the kernels can use.
enum class Isa {
  Baseline,  ///< The kernels use what the compiler targets by default, which is NEON on 64-bit Arm.
  DotProd,   ///< The kernels use NEON and Arm's dot products, which speed up integer products.
  Avx2,      ///< The kernels use AVX2.
  AvxVnni,   ///< The kernels use AVX2 and 256-bit VNNI, which speeds up integer products.
  Avx512,    ///< The kernels use AVX-512, and its VNNI, bfloat16 and AMX where the CPU has them.
};

/// Returns "baseline", "dotprod", "avx2", "avxvnni" or "avx512", which are the names that the
/// LINNET_ISA variable takes as a cap.
std::string_view to_string(Isa isa);
/// Returns the instruction sets that this CPU and this build have and LINNET_ISA allows, best last.
std::vector<Isa> supported_isas();
/// Returns the instruction set that the kernels use. It starts as the best supported one.
Isa active_isa();
/// Sets the instruction set that the kernels use. Throws if it is not among `supported_isas()`.
void set_isa(Isa isa);

/// Returns whether batch norm and activations are fused into the layers beside them, which is the
/// default.
bool fusion_enabled();
/// Turns the fusion of batch norm and activations on or off, for tests and ablations. Results agree
/// to rounding either way.
void set_fusion(bool enabled);

/// Returns the memory that no tensor uses to the operating system.
void release_cached_memory();

}  // namespace linnet
