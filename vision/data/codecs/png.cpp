#include <png.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <csetjmp>
#include <cstdio>

#include "core/internal/check.h"
#include "vision/data/codecs/codecs.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

/// The limit on the text in all chunks together, once decompressed.
constexpr std::size_t kMaxPngTextBytes = std::size_t{64} << 20;
constexpr std::size_t kMostDeflateRatio = 1032;

/// Removes the text up to the first `end`, and that character, and returns the text.
std::string_view take_until(char end, std::string_view& rest) {
  const std::string_view taken = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

/// Decodes a metadata block in ImageMagick's text form: an empty line, a name, a length, and lines
/// of hexadecimal digits.
std::string raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) take_until('\n', text);
  std::string block;
  while (!text.empty()) {
    for (std::string_view line = take_until('\n', text); line.size() >= 2; line.remove_prefix(2)) {
      std::uint8_t byte = 0;
      std::from_chars(line.data(), line.data() + 2, byte, 16);
      block += static_cast<char>(byte);
    }
  }
  return block;
}

/// libpng reports failure by a long jump, which must not pass over a destructor. So each call that
/// can fail goes through `guarded`, which turns the jump into an Error.
class PngReader {
 public:
  explicit PngReader(Bytes bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                    [](png_structp, png_const_charp /*warning*/) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Decoded read(Purpose purpose) {
    if (info_ == nullptr) fail("PNG: libpng could not start");
    guarded([&] { read_header(); });
    const Size2d size(png_get_image_height(png_, info_), png_get_image_width(png_, info_));
    check_size("PNG", size);
    if (size.height * png_get_rowbytes(png_, info_) / kMostDeflateRatio > rest_.size()) {
      fail("PNG: the file is cut off");
    }
    const int depth = png_get_bit_depth(png_, info_);
    const bool keeps_indices =
        purpose == Purpose::Mask && png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE;
    guarded([&] {
      // Expanding looks up a palette, scales shallow levels, and turns tRNS into alpha.
      keeps_indices ? png_set_packing(png_) : png_set_expand(png_);
      if (std::endian::native == std::endian::little) png_set_swap(png_);
      passes_ = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    Image image = read_pixels(size, purpose);
    if (purpose == Purpose::Mask && !keeps_indices && depth < 8) {
      for (std::uint8_t& level : image.values()) level /= 255 / ((1 << depth) - 1);
    }
    guarded([&] {
      // Metadata may follow the pixels, whose checksums have been verified by now.
      png_set_crc_action(png_, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
      png_read_end(png_, info_);
    });
    return {std::move(image), metadata().orientation(),
            keeps_indices ? palette() : std::vector<std::uint32_t>()};
  }

 private:
  template <typename Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) == 0) return calls();
    if (is_cut_off_) fail("PNG: the file is cut off");
    if (text_bytes_ > kMaxPngTextBytes) {
      fail("PNG: its text is past the limit of {} bytes", kMaxPngTextBytes);
    }
    fail("PNG: the file is damaged ({})", std::string_view(message_));
  }

  void read_header() {
    png_set_read_fn(png_, this, supply);
    // `check_size` limits the pixels, and any chunk that fits in the file is allowed.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png_, std::max(rest_.size(), png_get_chunk_malloc_max(png_)));
    png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_QUIET_USE);
    png_set_check_for_invalid_index(png_, 0);
    // Some encoders state too small a window.
    png_set_option(png_, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
#ifdef PNG_IGNORE_ADLER32
    // The chunks' CRCs cover the same data.
    png_set_option(png_, PNG_IGNORE_ADLER32, PNG_OPTION_ON);
#endif
    // Colour profiles and the like are skipped. eXIf is kept as it is, since libpng's own handler
    // drops one that starts with "Exif", as some encoders write it.
    const auto handle = [&](const char* chunk, int how) {
      png_set_keep_unknown_chunks(png_, how, reinterpret_cast<png_const_bytep>(chunk), 1);
    };
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    for (const char* chunk : {"tEXt", "zTXt", "iTXt"}) handle(chunk, PNG_HANDLE_CHUNK_AS_DEFAULT);
    handle("eXIf", PNG_HANDLE_CHUNK_ALWAYS);
    png_read_info(png_, info_);
  }

  Image read_pixels(Size2d size, Purpose purpose) {
    const int channels = png_get_channels(png_, info_);
    const int bits = png_get_bit_depth(png_, info_);
    const std::size_t row_bytes = png_get_rowbytes(png_, info_);
    const auto read_into = [&](void* pixels) {
      guarded([&] {
        for (int pass = 0; pass < passes_; ++pass) {
          for (std::int64_t y = 0; y < size.height; ++y) {
            png_read_row(png_, static_cast<png_bytep>(pixels) + y * row_bytes, nullptr);
          }
        }
      });
    };
    if (channels % 2 == 1) {
      Image image(size, channels, bits);
      with_value_type(image, [&]<typename T>(T) { read_into(image.values<T>().data()); });
      return image;
    }
    std::vector<std::uint16_t> with_alpha(size.height * row_bytes / 2);
    read_into(with_alpha.data());
    return flatten({with_alpha.data(), size.height, size.width, channels, bits}, purpose);
  }

  std::vector<std::uint32_t> palette() const {
    png_colorp entries = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &entries, &count);
    std::vector<std::uint32_t> colours(count);
    std::transform(entries, entries + count, colours.begin(),
                   [](png_color entry) { return entry.red << 16 | entry.green << 8 | entry.blue; });
    return colours;
  }

  std::span<const png_text> texts() const {
    png_textp first = nullptr;
    const std::size_t count = png_get_text(png_, info_, &first, nullptr);
    return {first, count};
  }

  Metadata metadata() const {
    Metadata found;
    png_unknown_chunkp exif = nullptr;
    if (png_get_unknown_chunks(png_, info_, &exif) > 0) {
      found.exif = as_text({exif->data, exif->size});
    }
    for (const png_text& text : texts()) {
      const std::string_view keyword = text.key;
      if (keyword == "XML:com.adobe.xmp") found.xmp = text.text;
      if (keyword == "Raw profile type exif" && found.exif.empty()) {
        found.exif = raw_profile(text.text);
      }
    }
    return found;
  }

  /// Gives libpng its next bytes. It also limits the total size of the text chunks, since libpng
  /// limits only each one.
  static void supply(png_structp png, png_bytep buffer, std::size_t size) {
    PngReader& reader = *static_cast<PngReader*>(png_get_io_ptr(png));
    for (const png_text& text : reader.texts().subspan(reader.texts_counted_)) {
      reader.text_bytes_ += text.text_length + text.itxt_length;
      ++reader.texts_counted_;
    }
    reader.is_cut_off_ = size > reader.rest_.size();
    if (reader.is_cut_off_ || reader.text_bytes_ > kMaxPngTextBytes) png_longjmp(png, 1);
    std::copy_n(reader.rest_.data(), size, buffer);
    reader.rest_ = reader.rest_.subspan(size);
  }

  [[noreturn]] static void give_up(png_structp png, png_const_charp message) {
    PngReader& reader = *static_cast<PngReader*>(png_get_error_ptr(png));
    std::snprintf(reader.message_, sizeof(reader.message_), "%s", message);
    png_longjmp(png, 1);
  }

  Bytes rest_;
  char message_[200] = {};
  bool is_cut_off_ = false;
  std::size_t texts_counted_ = 0;
  std::size_t text_bytes_ = 0;
  int passes_ = 1;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Decoded decode_png(Bytes bytes, Purpose purpose) {
  // Xcode's variant starts with a CgBI chunk. It has blue first and premultiplied alpha, and no
  // zlib header.
  if (bytes.size() >= 16 && as_text(bytes).substr(12, 4) == "CgBI") {
    fail("PNG: Xcode's variant (CgBI) is not supported; save the image as a standard PNG");
  }
  return PngReader(bytes).read(purpose);
}

}  // namespace linnet::data
