#include "nn/src/safetensors/element_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "core/internal/check.h"

#include "core/internal/bfloat16.h"

namespace linnet::nn::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

struct Float16 {
  explicit operator float() const {
    const std::uint32_t exponent = (bits >> 10) & 0x1F;
    const std::uint32_t fraction = bits & 0x3FF;
    const std::uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent + (127 - 15);
    const float magnitude = exponent == 0
                                ? static_cast<float>(fraction) * 0x1p-24F
                                : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  std::uint16_t bits;
};

template <typename Stored, typename Loaded>
void convert_elements(const char* stored, void* loaded, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    Stored value;
    std::memcpy(&value, stored + i * sizeof(Stored), sizeof(Stored));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): I8 holds numbers, not characters.
    static_cast<Loaded*>(loaded)[i] = static_cast<Loaded>(value);
  }
}

template <typename Stored, typename Loaded = Stored>
constexpr ElementType stored_as(std::string_view name) {
  return {name, sizeof(Stored), dtype_of<Loaded>,
          std::is_same_v<Stored, Loaded> ? nullptr : convert_elements<Stored, Loaded>};
}

// The first row for a DType is the one that it is saved as.
constexpr std::array kElementTypes = {
    stored_as<float>("F32"),
    stored_as<double>("F64"),
    stored_as<std::int64_t>("I64"),
    stored_as<std::uint8_t>("U8"),
    stored_as<std::uint8_t, bool>("BOOL"),
    stored_as<Float16, float>("F16"),
    stored_as<BFloat16, float>("BF16"),
    stored_as<std::int8_t, std::int64_t>("I8"),
    stored_as<std::int16_t, std::int64_t>("I16"),
    stored_as<std::int32_t, std::int64_t>("I32"),
    stored_as<std::uint16_t, std::int64_t>("U16"),
    stored_as<std::uint32_t, std::int64_t>("U32"),
};

}  // namespace

const ElementType& element_type_named(std::string_view name) {
  for (const ElementType& type : kElementTypes) {
    if (type.name == name) return type;
  }
  std::vector<std::string_view> names;
  names.reserve(kElementTypes.size());
  for (const ElementType& type : kElementTypes) names.push_back(type.name);
  fail("the dtype \"{}\" is not one of {}", name.substr(0, 32), fmt::join(names, ", "));
}

const ElementType& element_type_of(DType dtype) {
  return *std::find_if(kElementTypes.begin(), kElementTypes.end(),
                       [&](const ElementType& type) { return type.loaded_as == dtype; });
}

}  // namespace linnet::nn::safetensors
