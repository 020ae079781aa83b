#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace linnet::data {

inline constexpr std::int64_t kMaxIdxItems = std::int64_t{1} << 24;
inline constexpr std::int64_t kMaxIdxBytes = std::int64_t{1} << 32;

struct IdxArray {
  std::vector<std::int64_t> shape;
  std::vector<std::uint8_t> values;
};

/// Reads an IDX file of unsigned bytes, gzipped or not.
IdxArray read_idx(const std::filesystem::path& path);

}  // namespace linnet::data
