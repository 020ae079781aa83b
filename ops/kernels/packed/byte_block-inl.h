// A block is one vector of bytes, whose sums fill four vectors. These go from one to the other.
#if defined(LINNET_BYTE_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_BYTE_BLOCK_INL_H
#undef LINNET_BYTE_BLOCK_INL_H
#else
#define LINNET_BYTE_BLOCK_INL_H
#endif

#include <cstring>

#include "ops/kernels/packed/byte_dot-inl.h"

#undef LINNET_HAS_BYTE_BLOCKS
#define LINNET_HAS_BYTE_BLOCKS (HWY_TARGET != HWY_SCALAR)

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

inline constexpr std::int64_t kBlockBytes = 4 * kLanes<std::int32_t>;

/// Turns a sum into the byte clamp(round(sum * scale) + zero, low, high).
struct Requantization {
  const float* scales = nullptr;  // For each column, in whole blocks. Each is under 1.
  std::int16_t zero = 0;
  std::uint8_t low = 0;
  std::uint8_t high = 0;

  Requantization from(std::int64_t column) const {
    return {scales != nullptr ? scales + column : nullptr, zero, low, high};
  }
};

#if LINNET_HAS_BYTE_BLOCKS
using ByteBlock = Vec<std::uint8_t>;

// x86 packs and interleaves within each 128 bits. These two reorder lanes to make up for that.

HWY_INLINE ByteBlock gather_quarters(ByteBlock bytes) {
#if LINNET_HAS_AVX512
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return {_mm512_maskz_permutexvar_epi32(0xFFFF, order, bytes.raw)};
#elif LINNET_HAS_AVX2_ALONE
  return {_mm256_permutevar8x32_epi32(bytes.raw, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
#else
  return bytes;
#endif
}

HWY_INLINE ByteBlock scatter_quarters(ByteBlock bytes) {
#if LINNET_HAS_AVX2_ALONE
  return {_mm256_permutevar8x32_epi32(bytes.raw, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7))};
#else
  return gather_quarters(bytes);
#endif
}

/// Rounds four vectors to even, adds `zero`, and saturates to bytes. The values must fit 32 bits.
HWY_INLINE ByteBlock round_to_bytes(const Vec<float> (&values)[4], Vec<std::int16_t> zero) {
#if LINNET_HAS_AVX512
  const auto half = [&](int i) HWY_ATTR {
    return _mm512_adds_epi16(
        _mm512_packs_epi32(_mm512_maskz_cvtps_epi32(0xFFFF, values[i].raw),
                           _mm512_maskz_cvtps_epi32(0xFFFF, values[i + 1].raw)),
        zero.raw);
  };
  return gather_quarters({_mm512_packus_epi16(half(0), half(2))});
#elif LINNET_HAS_AVX2_ALONE
  const auto half = [&](int i) HWY_ATTR {
    return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(values[i].raw),
                                                _mm256_cvtps_epi32(values[i + 1].raw)),
                             zero.raw);
  };
  return gather_quarters({_mm256_packus_epi16(half(0), half(2))});
#else
  const auto half = [&](int i) HWY_ATTR {
    const hn::Half<Tag<std::int16_t>> narrow;
    const auto words =
        hn::Combine(Tag<std::int16_t>(), hn::DemoteTo(narrow, hn::NearestInt(values[i + 1])),
                    hn::DemoteTo(narrow, hn::NearestInt(values[i])));
    return hn::DemoteTo(hn::Half<Tag<std::uint8_t>>(), hn::SaturatedAdd(words, zero));
  };
  return hn::Combine(Tag<std::uint8_t>(), half(2), half(0));
#endif
}

/// Stores the first `count` bytes of each of `kRows` equal parts of a vector, one to each row.
template <int kRows, typename V>
HWY_INLINE void store_parts(V bytes, std::int64_t count, std::uint8_t* const* rows) {
  const hn::DFromV<V> tag;
  if constexpr (kRows > 1) {
    store_parts<kRows / 2>(hn::LowerHalf(bytes), count, rows);
    store_parts<kRows / 2>(hn::UpperHalf(hn::Half<hn::DFromV<V>>(), bytes), count,
                           rows + kRows / 2);
  } else if (constexpr std::int64_t kCount = hn::MaxLanes(tag); HWY_LIKELY(count >= kCount)) {
    hn::StoreU(bytes, tag, rows[0]);
  } else {
#if LINNET_HAS_AVX512
    hn::BlendedStore(bytes, hn::FirstN(tag, count), tag, rows[0]);
#else
    std::uint8_t lanes[kCount];
    hn::StoreU(bytes, tag, lanes);
    // A call of memcpy would take every sum out of its register.
    std::int64_t at = 0;
    LINNET_UNROLL for (std::int64_t size = kCount / 2; size > 0; size /= 2) {
      if ((count & size) == 0) continue;
      std::memcpy(rows[0] + at, lanes + at, size);
      at += size;
    }
#endif
  }
}
#endif

/// Writes a kernel's sums straight from its registers: the first `columns` bytes of each of `rows`.
/// It is only called where there are blocks.
template <int kRows, int kVectors>
HWY_INLINE void store_requantized([[maybe_unused]] const Int32s (&sums)[kRows][kVectors],
                                  [[maybe_unused]] const Requantization& how,
                                  [[maybe_unused]] std::int64_t columns,
                                  [[maybe_unused]] std::uint8_t* const (&rows)[kRows]) {
#if LINNET_HAS_BYTE_BLOCKS
  constexpr int kTogether = 4 / kVectors;
  static_assert(kRows % kTogether == 0);
  const Requantization kept = how;  // A store of bytes could alias it.
  LINNET_UNROLL for (int i = 0; i < kRows; i += kTogether) {
    Vec<float> values[4];
    LINNET_UNROLL for (int j = 0; j < 4; ++j) {
      values[j] = hn::Mul(hn::ConvertTo(Tag<float>(), sums[i + j / kVectors][j % kVectors]),
                          load(kept.scales + j % kVectors * kLanes<float>));
    }
    const ByteBlock bytes = round_to_bytes(values, splat(kept.zero));
    store_parts<kTogether>(hn::Min(hn::Max(bytes, splat(kept.low)), splat(kept.high)), columns,
                           rows + i);
  }
#endif
}

/// Reads a block from each of `kTerms` places, and writes a lane for each of its bytes, which holds
/// that byte from every place.
template <typename Dot>
HWY_INLINE void interleave_blocks(const std::uint8_t* const (&from)[Dot::kTerms],
                                  std::int32_t* to) {
#if LINNET_HAS_BYTE_BLOCKS
  const auto part = [&](int byte) HWY_ATTR {
    constexpr int kSpacing = 4 / Dot::kTerms;
    return byte % kSpacing == 0 ? scatter_quarters(load(from[byte / kSpacing]))
                                : splat<std::uint8_t>(0);
  };
  const ByteBlock bytes[4] = {part(0), part(1), part(2), part(3)};
  const Tag<std::uint16_t> words;
  const Tag<std::uint32_t> lanes;
  const auto put = [&](auto first, auto second, std::int32_t* at) HWY_ATTR {
    store(Dot::prepared(hn::BitCast(Tag<std::int32_t>(), hn::ZipLower(lanes, first, second))), at);
    store(Dot::prepared(hn::BitCast(Tag<std::int32_t>(), hn::ZipUpper(lanes, first, second))),
          at + kLanes<std::int32_t>);
  };
  put(hn::ZipLower(words, bytes[0], bytes[1]), hn::ZipLower(words, bytes[2], bytes[3]), to);
  put(hn::ZipUpper(words, bytes[0], bytes[1]), hn::ZipUpper(words, bytes[2], bytes[3]),
      to + kBlockBytes / 2);
#else
  for (std::int64_t i = 0; i < kBlockBytes; ++i)
    to[i] = from[0][i] | from[1][i] << 8 | from[2][i] << 16 | from[3][i] << 24;
#endif
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
