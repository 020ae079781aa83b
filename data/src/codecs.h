#pragma once

#include <linnet/image.h>

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

// An Error from these gives only the cause, and the caller adds the file's name.
namespace linnet::data {

using Bytes = std::span<const std::uint8_t>;

inline constexpr std::int64_t kMaxImageFileBytes = std::int64_t{1} << 30;

/// Whether the file starts as one of the known image formats does.
bool has_image_signature(const std::filesystem::path& path);
/// Refuses a file that is no image before reading much of it.
std::vector<std::uint8_t> read_image_bytes(const std::filesystem::path& path);
/// By signature, and upright.
Image decode_any(Bytes bytes);

/// The orientation in an EXIF block, with or without its "Exif" prefix; 0 if there is none.
int exif_orientation(Bytes exif);

/// The pixels as stored.
Image decode_with_stb(Bytes bytes);

// These give them upright.
Image decode_jpeg(Bytes bytes);
Image decode_png(Bytes bytes);
Image decode_webp(Bytes bytes);
Image decode_heif(Bytes bytes);

}  // namespace linnet::data
