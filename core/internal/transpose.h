#pragma once

#include <cstdint>
#include <cstring>

namespace linnet {

/// Transposes a 4x4 square of floats in registers. The pitches are the distances between rows.
inline void transpose_square(const float* from, std::int64_t from_pitch, float* to,
                             std::int64_t to_pitch) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  Four v[4];
  for (int k = 0; k < 4; ++k) std::memcpy(&v[k], from + k * from_pitch, sizeof(Four));
  const Four low[2] = {{v[0][0], v[1][0], v[0][1], v[1][1]}, {v[2][0], v[3][0], v[2][1], v[3][1]}};
  const Four high[2] = {{v[0][2], v[1][2], v[0][3], v[1][3]}, {v[2][2], v[3][2], v[2][3], v[3][3]}};
  const Four rows[4] = {{low[0][0], low[0][1], low[1][0], low[1][1]},
                        {low[0][2], low[0][3], low[1][2], low[1][3]},
                        {high[0][0], high[0][1], high[1][0], high[1][1]},
                        {high[0][2], high[0][3], high[1][2], high[1][3]}};
  for (int k = 0; k < 4; ++k) std::memcpy(to + k * to_pitch, &rows[k], sizeof(Four));
}

}  // namespace linnet
