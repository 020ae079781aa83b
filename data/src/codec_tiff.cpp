#ifdef LINNET_WITH_TIFF

#include <tiffio.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <memory>

#include <bit>
#include <cmath>
#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "data/src/codecs.h"
#include "pixels/internal/pixels.h"

namespace linnet::data {
namespace {

/// The first page of a TIFF in memory. libtiff's messages go to an Error or nowhere.
class TiffFile {
 public:
  explicit TiffFile(Bytes bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxImageFileBytes);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note, error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "the file", "r", this, read, read, seek, [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return of(self).bytes_.size(); }, nullptr, nullptr,
        options.get()));
    require(tiff_ != nullptr);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }
  void require(bool succeeded) const {
    if (ran_out_) fail("TIFF: the file is cut off");
    if (!succeeded) fail("TIFF: the file is damaged, cut off or unsupported: {}", error_);
  }
  template <typename T = std::uint16_t>
  T field(std::uint32_t tag, T absent = 0) const {
    TIFFGetField(get(), tag, &absent);
    return absent;
  }

 private:
  static constexpr std::size_t kMessageBytes = 200;

  static TiffFile& of(thandle_t self) { return *static_cast<TiffFile*>(self); }
  static int note(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                  va_list values) {
    if (message != nullptr)
      std::vsnprintf(static_cast<char*>(message), kMessageBytes, format, values);
    return 1;
  }
  static tmsize_t read(thandle_t self, void* buffer, tmsize_t size) {
    TiffFile& file = of(self);
    const Bytes rest = file.bytes_.subspan(std::min<toff_t>(file.at_, file.bytes_.size()));
    file.ran_out_ = file.ran_out_ || size > std::ssize(rest);
    size = std::min<tmsize_t>(size, std::ssize(rest));
    std::copy_n(rest.data(), size, static_cast<std::uint8_t*>(buffer));
    file.at_ += size;
    return size;
  }
  static toff_t seek(thandle_t self, toff_t offset, int origin) {
    TiffFile& file = of(self);
    return file.at_ = offset + (origin == SEEK_CUR   ? file.at_
                                : origin == SEEK_END ? file.bytes_.size()
                                                     : 0);
  }

  Bytes bytes_;
  toff_t at_ = 0;
  bool ran_out_ = false;  // libtiff would go on without a tag that lies past the end.
  char error_[kMessageBytes] = {};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

/// Value `index` of a row of `bits` each. libtiff has put whole words in this machine's order.
std::uint32_t tiff_sample(const std::uint8_t* row, std::int64_t index, int bits, bool is_float) {
  if (bits == 8) return row[index];
  if (bits == 32) {  // Only masks, which array libraries save so.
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

/// The first `channels` samples of each pixel, interleaved, from strips or tiles and planes or not.
template <typename T>
std::vector<T> tiff_samples(const TiffFile& file, Size2d size, int channels, int bits) {
  TIFF* const tiff = file.get();
  const bool is_float = file.field(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP;
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const bool has_planes = file.field(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const std::int64_t step = has_planes ? 1 : file.field(TIFFTAG_SAMPLESPERPIXEL, std::uint16_t{1});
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
        const tmsize_t read =
            is_tiled
                ? TIFFReadTile(tiff, block.data(), left, top, 0, plane)
                : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block.data(), -1);
        file.require(read >= height * row_bytes);
        for (std::int64_t y = 0; y < height; ++y) {
          T* const out = &samples[((top + y) * size.width + left) * channels + plane];
          for (std::int64_t x = 0; x < std::min(columns, size.width - left); ++x) {
            for (int c = 0; c < (has_planes ? 1 : channels); ++c) {
              out[x * channels + c] =
                  tiff_sample(&block[y * row_bytes], x * step + c, bits, is_float);
            }
          }
        }
      }
    }
  }
  return samples;
}

template <typename T>
Image tiff_levels(const TiffFile& file, Size2d size, int colours, int bits, Purpose purpose) {
  std::uint16_t extras = 0;
  std::uint16_t* kinds = nullptr;
  TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
  const int samples = file.field(TIFFTAG_SAMPLESPERPIXEL, std::uint16_t{1});
  file.require(samples >= colours);
  const bool has_alpha = samples > colours && extras > 0 && kinds[0] != EXTRASAMPLE_UNSPECIFIED;
  const int channels = colours + (has_alpha ? 1 : 0);
  std::vector<T> values = tiff_samples<T>(file, size, channels, bits);

  const std::uint32_t top = (1U << std::min(bits, 16)) - 1;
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
  return flatten({values.data(), size.height, size.width, channels, 8 * sizeof(T)}, purpose);
}

/// At 8 bits, by libtiff's own conversion from a palette, YCbCr, CMYK or Lab.
Image tiff_colours(const TiffFile& file, Size2d size, int orientation, Purpose purpose) {
  std::vector<std::uint32_t> packed(size.height * size.width);
  // Asking for the file's own orientation leaves the pixels as they are stored.
  file.require(TIFFReadRGBAImageOriented(file.get(), size.width, size.height, packed.data(),
                                         std::max(orientation, 1), /*stopOnError=*/1) != 0);
  std::vector<std::uint8_t> bytes;
  bytes.reserve(4 * packed.size());
  for (const std::uint32_t pixel : packed) {
    for (int shift = 0; shift < 32; shift += 8) bytes.push_back(pixel >> shift & 255);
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

Decoded decode_tiff(Bytes bytes, Purpose purpose) {
  const TiffFile file(bytes);
  const Size2d size(file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                    file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH));
  check_size("TIFF", size);
  if ((file.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) {
    fail("TIFF: the first page is only a preview, as in a camera's raw file; export the picture");
  }
  const int bits = file.field(TIFFTAG_BITSPERSAMPLE, std::uint16_t{1});
  const bool is_whole = bits <= 16 && file.field(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_IEEEFP;
  if (!is_whole && !(bits == 32 && purpose == Purpose::Mask)) {
    fail("TIFF: its {}-bit samples are not whole numbers of up to 16 bits; save it that way", bits);
  }
  const int orientation = file.field(TIFFTAG_ORIENTATION);
  const int model = file.field(TIFFTAG_PHOTOMETRIC, std::uint16_t{PHOTOMETRIC_MINISBLACK});
  const bool has_indices = model == PHOTOMETRIC_PALETTE && purpose == Purpose::Mask && bits <= 8;
  if (model > PHOTOMETRIC_RGB && !has_indices) {
    return {tiff_colours(file, size, orientation, purpose), orientation};
  }
  const auto levels = bits <= 8 ? tiff_levels<std::uint8_t> : tiff_levels<std::uint16_t>;
  return {levels(file, size,
                 model == PHOTOMETRIC_RGB || file.field(TIFFTAG_SAMPLESPERPIXEL) >= 3 ? 3 : 1, bits,
                 purpose),
          orientation, has_indices ? tiff_palette(file, bits) : std::vector<std::uint32_t>()};
}

}  // namespace linnet::data

#endif
