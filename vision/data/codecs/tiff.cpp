// The pixels of one page of a TIFF file.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "vision/data/codecs/tiff.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// Returns sample `index` of a row with `bits` for each sample. libtiff has put whole words in this
/// machine's byte order.
std::uint32_t tiff_sample(const std::uint8_t* row, std::int64_t index, int bits, bool is_float) {
  if (bits == 8) return row[index];
  if (bits == 32) {  // Only masks get here, which array libraries often save with 32 bits.
    std::int32_t word = 0;
    std::memcpy(&word, row + 4 * index, 4);
    const double number = is_float ? std::bit_cast<float>(word) : static_cast<double>(word);
    if (!(number >= -1 && number <= 65535 && number == std::floor(number)))
      fail("TIFF: {} is no class", number);
    return static_cast<std::uint16_t>(static_cast<std::int32_t>(number));
  }
  std::uint16_t value = 0;
  if (bits == 16) {
    std::memcpy(&value, row + 2 * index, 2);
    return value;
  }
  for (std::int64_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
    value = value << 1 | (row[bit / 8] >> (7 - bit % 8) & 1);
  }
  return value;
}

/// Reads `channels` samples of each pixel from band `first` on, out of strips or tiles, and returns
/// them interleaved.
template <typename T>
std::vector<T> tiff_samples(const TiffFile& file, int first, int channels, int bits) {
  const Size2d size = file.size();
  TIFF* const tiff = file.get();
  const bool is_float = file.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP;
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const bool has_planes = file.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const std::int64_t step = has_planes ? 1 : file.field(TIFFTAG_SAMPLESPERPIXEL, std::uint16_t{1});
  const int offset = has_planes ? 0 : first;
  const std::int64_t rows =
      file.field<std::uint32_t>(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, size.height);
  const std::int64_t columns = is_tiled ? file.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : size.width;
  const tmsize_t block_bytes = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
  file.require(rows > 0 && columns > 0 && block_bytes > 0 && block_bytes <= kMaxImageFileBytes);
  const std::int64_t row_bytes = ceil_div(columns * step * bits, 8);

  std::vector<std::uint8_t> block(block_bytes);
  std::vector<T> samples(size.height * size.width * channels);
  for (int plane = 0; plane < (has_planes ? channels : 1); ++plane) {
    for (std::int64_t top = 0; top < size.height; top += rows) {
      for (std::int64_t left = 0; left < size.width; left += columns) {
        const std::int64_t height = std::min(rows, size.height - top);
        const int band = has_planes ? first + plane : 0;
        const tmsize_t read =
            is_tiled
                ? TIFFReadTile(tiff, block.data(), left, top, 0, band)
                : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, band), block.data(), -1);
        file.require(read >= height * row_bytes);
        for (std::int64_t y = 0; y < height; ++y) {
          T* const out = &samples[((top + y) * size.width + left) * channels + plane];
          for (std::int64_t x = 0; x < std::min(columns, size.width - left); ++x) {
            for (int c = 0; c < (has_planes ? 1 : channels); ++c) {
              out[x * channels + c] =
                  tiff_sample(&block[y * row_bytes], x * step + offset + c, bits, is_float);
            }
          }
        }
      }
    }
  }
  return samples;
}

/// Returns whether a band that is marked as alpha looks like data. tifffile, GDAL and rasterio mark
/// a fourth band as alpha by default, even if it is near infrared. Real alpha is opaque or clear in
/// places, or has one level, and between those it changes smoothly. `values` is [pixels, channels]
/// with that band last.
template <typename T>
bool alpha_is_data(const std::vector<T>& values, int channels, int opaque, bool is_premultiplied) {
  constexpr std::int64_t kFewestPixels = 64;
  constexpr int kMostSmoothBend = 2;  // Rounding bends a straight ramp by this many levels.
  const std::int64_t pixels = std::ssize(values) / channels;
  const auto alpha = [&](std::int64_t i) -> int { return values[(i + 1) * channels - 1]; };
  std::int64_t translucent = 0;
  std::int64_t rough = 0;
  std::int64_t run = 0;  // The length of the run of translucent pixels that ends at this one.
  bool varies = false;
  bool fits_premultiplied = is_premultiplied;
  for (std::int64_t i = 0; i < pixels; ++i) {
    run = alpha(i) > 0 && alpha(i) < opaque ? run + 1 : 0;
    translucent += run > 0 ? 1 : 0;
    if (run >= 3 && std::abs(alpha(i) - 2 * alpha(i - 1) + alpha(i - 2)) > kMostSmoothBend) ++rough;
    varies = varies || alpha(i) != alpha(0);
    for (int c = 0; fits_premultiplied && c + 1 < channels; ++c) {
      fits_premultiplied = values[i * channels + c] <= alpha(i);
    }
  }
  if (pixels < kFewestPixels || !varies || fits_premultiplied) return false;
  // The test of roughness also finds a band of data that is partly clear, as at the edge of an
  // aerial mosaic.
  return 20 * translucent >= 19 * pixels || 4 * rough >= pixels;
}

/// Checks the alpha of `values`, which is [pixels, channels], and makes it ready for `flatten`.
template <typename T>
void straighten_alpha(std::vector<T>& values, int channels, int opaque, TiffBands bands,
                      Purpose purpose) {
  if (!bands.has_alpha) return;
  if (purpose == Purpose::Picture &&
      alpha_is_data(values, channels, opaque, bands.is_premultiplied)) {
    throw AmbiguousImage(
        fmt::format("TIFF: it has {} bands. The last is marked as alpha, but looks like data, such "
                    "as near infrared. Give --pages channels to keep every band as a channel; or "
                    "if it is alpha, save the image as PNG",
                    bands.colours + 1));
  }
  if (bands.is_premultiplied) unpremultiply(std::span(values), channels, opaque);
}

template <typename T>
Image tiff_levels(const TiffFile& file, TiffBands bands, int bits, Purpose purpose) {
  const Size2d size = file.size();
  const int channels = bands.colours + (bands.has_alpha ? 1 : 0);
  std::vector<T> values = tiff_samples<T>(file, 0, channels, bits);
  const std::uint32_t top = (1U << std::min(bits, 16)) - 1;
  straighten_alpha(values, channels, static_cast<int>(top), bands, purpose);

  const bool is_signed = file.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_INT;
  const bool is_inverted =
      file.field(TIFFTAG_PHOTOMETRIC, std::uint16_t{1}) == PHOTOMETRIC_MINISWHITE;
  if (purpose == Purpose::Picture && (is_signed || is_inverted || bits % 8 != 0)) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::uint32_t level = is_signed ? values[i] ^ (top / 2 + 1) : values[i];
      if (is_inverted && i % channels == 0) level = top - level;
      values[i] = (level * std::numeric_limits<T>::max() + top / 2) / top;
    }
  }
  const Frame frame = {values.data(), size.height, size.width, channels, 8 * sizeof(T)};
  if (purpose == Purpose::Mask) return flatten(frame, purpose);
  return copy_frame(frame, bands.has_alpha ? LastChannel::Alpha : LastChannel::Band);
}

/// Decodes a page to 8-bit RGB with libtiff's own conversion from a palette, YCbCr, CMYK or Lab.
Image tiff_colours(const TiffFile& file, TiffBands bands, int bits, Purpose purpose) {
  const Size2d size = file.size();
  const int orientation = file.field(TIFFTAG_ORIENTATION);
  std::vector<std::uint32_t> packed(size.height * size.width);
  // Asking for the file's own orientation leaves the pixels as they are stored.
  file.require(TIFFReadRGBAImageOriented(file.get(), size.width, size.height, packed.data(),
                                         std::max(orientation, 1), /*stopOnError=*/1) != 0);
  std::vector<std::uint8_t> bytes;
  bytes.reserve(4 * packed.size());
  for (const std::uint32_t pixel : packed) {
    for (int shift = 0; shift < 32; shift += 8) bytes.push_back(pixel >> shift & 255);
  }
  // libtiff makes all of these opaque. Premultiplied inks already show the white paper through.
  if (bands.has_alpha && !(bands.is_premultiplied && bands.colours == 4)) {
    const auto alpha = tiff_samples<std::uint16_t>(file, bands.colours, 1, bits);
    for (std::size_t i = 0; i < alpha.size(); ++i) {
      bytes[4 * i + 3] = alpha[i] * 255 / ((1 << bits) - 1);
    }
    straighten_alpha(bytes, 4, 255, bands, purpose);
  }
  return flatten({bytes.data(), size.height, size.width, 4}, purpose);
}

std::vector<std::uint32_t> tiff_palette(const TiffFile& file, int bits) {
  std::uint16_t* red = nullptr;
  std::uint16_t* green = nullptr;
  std::uint16_t* blue = nullptr;
  file.require(TIFFGetField(file.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  std::vector<std::uint32_t> colours(1 << bits);
  for (std::size_t i = 0; i < colours.size(); ++i) {
    colours[i] = (red[i] >> 8) << 16 | (green[i] >> 8) << 8 | blue[i] >> 8;
  }
  return colours;
}

}  // namespace

TiffBands tiff_bands(const TiffFile& file, Purpose purpose, Pages pages) {
  std::uint16_t count = 0;
  std::uint16_t* first = nullptr;
  TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &count, &first);
  const std::span extras(first, count);
  const int samples = file.field(TIFFTAG_SAMPLESPERPIXEL, std::uint16_t{1});
  const int model = file.field(TIFFTAG_PHOTOMETRIC, std::uint16_t{PHOTOMETRIC_MINISBLACK});
  int colours = model == PHOTOMETRIC_RGB || (model > PHOTOMETRIC_RGB && samples >= 3) ? 3 : 1;
  if (model == PHOTOMETRIC_PALETTE) colours = 1;
  if (model == PHOTOMETRIC_SEPARATED) colours = 4;
  file.require(samples >= colours);

  // GDAL marks bands as grey with extras. Other models go through libtiff's conversion to RGB.
  const bool may_have_bands = model <= PHOTOMETRIC_RGB && purpose == Purpose::Picture;
  if (may_have_bands && pages == Pages::Channels) return {samples};
  const bool has_alpha = samples > colours && count > 0 && extras.back() != EXTRASAMPLE_UNSPECIFIED;
  const int kept = samples - (has_alpha ? 1 : 0);
  if (kept != colours && !may_have_bands && !(model <= PHOTOMETRIC_RGB && kept == 3)) {
    throw AmbiguousImage(fmt::format(
        "TIFF: it has {} bands, but {}. Save those to use, as with gdal_translate -b 1", samples,
        purpose == Purpose::Mask ? "a mask has one or three, and perhaps alpha"
                                 : "only grey or RGB can have others beside alpha"));
  }
  return {kept, has_alpha, has_alpha && extras.back() == EXTRASAMPLE_ASSOCALPHA};
}

Decoded decode_tiff_page(const TiffFile& file, Purpose purpose, Pages pages) {
  const TiffBands bands = tiff_bands(file, purpose, pages);
  check_size("TIFF", file.size(), bands.colours);
  const int bits = file.field(TIFFTAG_BITSPERSAMPLE, std::uint16_t{1});
  const bool is_whole = bits <= 16 && file.field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_IEEEFP;
  if (!is_whole && !(bits == 32 && purpose == Purpose::Mask)) {
    fail("TIFF: its {}-bit samples are not whole numbers of up to 16 bits; save it that way", bits);
  }
  const int orientation = file.field(TIFFTAG_ORIENTATION);
  const int model = file.field(TIFFTAG_PHOTOMETRIC, std::uint16_t{PHOTOMETRIC_MINISBLACK});
  const bool has_indices = model == PHOTOMETRIC_PALETTE && purpose == Purpose::Mask && bits <= 8;
  if (model > PHOTOMETRIC_RGB && !has_indices) {
    return {tiff_colours(file, bands, bits, purpose), orientation};
  }
  const auto levels = bits <= 8 ? tiff_levels<std::uint8_t> : tiff_levels<std::uint16_t>;
  return {levels(file, bands, bits, purpose), orientation,
          has_indices ? tiff_palette(file, bits) : std::vector<std::uint32_t>()};
}

}  // namespace linnet::data
