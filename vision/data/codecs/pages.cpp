// Which pages a TIFF file has, and which images they make.
#include "vision/data/codecs/pages.h"

#include <linnet/dataset.h>

#include <algorithm>
#include <tuple>

#include "core/internal/check.h"
#include "vision/data/codecs/tiff.h"
#include "vision/data/internal/each_image.h"
#include "vision/image/internal/pixels.h"

namespace linnet::data {
namespace {

constexpr int kMaxTiffDirectories = 65536;

/// Returns the directory of each page, or with `Pages::First` of the first. Thumbnails, pyramid
/// levels and transparency masks have directories too, but are not pages.
std::vector<std::uint64_t> page_directories(const TiffFile& file, Pages pages) {
  std::vector<std::uint64_t> directories;
  for (int count = 1;; ++count) {
    const auto kind = file.field<std::uint32_t>(TIFFTAG_SUBFILETYPE);
    if ((kind & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {
      directories.push_back(TIFFCurrentDirOffset(file.get()));
      if (pages == Pages::First) break;
    }
    if (TIFFLastDirectory(file.get()) != 0) break;
    if (count == kMaxTiffDirectories) {
      throw AmbiguousImage(fmt::format(
          "TIFF: its pages are past the limit of {}; split the file, or give --pages first",
          count));
    }
    file.require(TIFFReadDirectory(file.get()) != 0);
  }
  if (directories.empty()) {
    fail("TIFF: it has only a preview, as a camera's raw file does; export the picture");
  }
  return directories;
}

/// Returns whether the pages can be channels of one image: all grey, and of one size, depth and
/// orientation.
bool are_channels(TiffFile& file, const std::vector<std::uint64_t>& directories) {
  const auto form_of = [&](std::uint64_t directory) {
    file.go_to(directory);
    return std::tuple(file.size(), file.field(TIFFTAG_BITSPERSAMPLE),
                      file.field(TIFFTAG_ORIENTATION, std::uint16_t{1}));
  };
  const auto first = form_of(directories[0]);
  return std::ranges::all_of(directories, [&](std::uint64_t directory) {
    return form_of(directory) == first &&
           file.field(TIFFTAG_SAMPLESPERPIXEL, std::uint16_t{1}) == 1 &&
           file.field(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_MINISBLACK;
  });
}

/// Returns whether each page holds one row of an array [height, width, bands]. tifffile saves such
/// an array that way unless it is told which axis holds the bands. Its note of the shape does not
/// say which, so the shortest axis is taken for the bands.
bool pages_are_rows(const TiffFile& file, std::int64_t pages) {
  const char* const note = file.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  return std::string_view(note).starts_with(R"({"shape":)") &&
         file.size().width < std::min(pages, file.size().height);
}

void require_one_image(TiffFile& file, const std::vector<std::uint64_t>& directories,
                       Purpose purpose, Pages pages) {
  if (directories.size() == 1) return;
  if (pages == Pages::Channels && purpose == Purpose::Picture && are_channels(file, directories)) {
    return;
  }
  const char* advice =
      pages == Pages::Refuse ? "Say what they are with --pages channels|images|first"
      : pages == Pages::Images
          ? "Only one image can be read here: give --pages first, or save each page as a file"
      : purpose == Purpose::Mask ? "With --pages channels, a mask has one page"
                                 : "--pages channels takes grey pages of one size and depth; "
                                   "see --pages images|first";
  file.go_to(directories[0]);
  throw AmbiguousImage(fmt::format("TIFF: it has {} pages, the first of {} pixels. {}",
                                   directories.size(), describe(file.size()), advice));
}

/// Throws the AmbiguousImage that decoding this page would throw, and ignores any other Error.
void check_page_bands(TiffFile& file, std::uint64_t directory, Purpose purpose, Pages pages) {
  try {
    file.go_to(directory);
    // Only its pixels show whether a band really is alpha.
    if (tiff_bands(file, purpose, pages).has_alpha && purpose == Purpose::Picture) {
      decode_tiff_page(file, purpose, pages);
    }
  } catch (const AmbiguousImage&) {
    throw;
  } catch (const Error&) {
    return;  // Whoever decodes the page reports its damage.
  }
}

std::vector<ImageInFile> images_in_tiff(const std::filesystem::path& path, Purpose purpose,
                                        Pages pages) {
  TiffFile file(path);
  const std::vector<std::uint64_t> directories = page_directories(file, pages);
  if (pages != Pages::Images) require_one_image(file, directories, purpose, pages);
  for (const std::uint64_t directory : directories)
    check_page_bands(file, directory, purpose, pages);
  if (pages != Pages::Images || directories.size() == 1) return {{path, pages}};
  std::vector<ImageInFile> images;
  images.reserve(directories.size());
  for (const std::uint64_t directory : directories) {
    images.push_back({path, pages, std::ssize(images) + 1, directory});
  }
  return images;
}

}  // namespace

Decoded decode_tiff(Bytes bytes, Purpose purpose, Pages pages) {
  TiffFile file(bytes);
  const std::vector<std::uint64_t> directories = page_directories(file, pages);
  require_one_image(file, directories, purpose, pages);
  file.go_to(directories[0]);
  Decoded page = decode_tiff_page(file, purpose, pages);
  const std::int64_t count = std::ssize(directories);
  if (count == 1) return page;

  const bool are_rows = pages_are_rows(file, count);
  const Size2d size = are_rows ? Size2d(count, file.size().height) : file.size();
  const std::int64_t channels = are_rows ? file.size().width : count;
  check_size("TIFF", size, channels);
  Image image(size, static_cast<int>(channels), page.pixels.bits());
  for (std::int64_t n = 0; n < count; ++n) {
    file.go_to(directories[n]);
    if (n > 0) page = decode_tiff_page(file, purpose, pages);
    with_value_type(image, [&]<typename T>(T) {
      const std::span<const T> in = page.pixels.values<T>();
      T* const out = image.values<T>().data() + (are_rows ? n * std::ssize(in) : n);
      const std::int64_t step = are_rows ? 1 : count;
      for (std::int64_t i = 0; i < std::ssize(in); ++i) out[i * step] = in[i];
    });
  }
  return {std::move(image), page.orientation};
}

std::string ImageInFile::name() const {
  return page == 0 ? file.string() : fmt::format("{}#{}", file.string(), page);
}

Decoded ImageInFile::decode(Purpose purpose) const {
  if (page > 0) return decode_tiff_page(TiffFile(file, directory), purpose, pages);
  return decode_stored(read_image_bytes(file), purpose, pages);
}

Image ImageInFile::read() const {
  Decoded decoded = decode(Purpose::Picture);
  return turn_upright(std::move(decoded.pixels), decoded.orientation);
}

std::vector<std::uint8_t> ImageInFile::content() const {
  if (page == 0) return read_image_bytes(file);
  const Image image = decode(Purpose::Picture).pixels;
  const std::string head = fmt::format("{} {} ", page, describe(image.size()));
  std::vector<std::uint8_t> bytes(head.begin(), head.end());
  with_value_type(image, [&]<typename T>(T) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(image.values<T>().data());
    bytes.insert(bytes.end(), first, first + image.values<T>().size_bytes());
    if (std::ranges::adjacent_find(image.values<T>(), std::not_equal_to()) ==
        image.values<T>().end()) {
      const std::string stack = file.parent_path().filename() / file.filename();
      bytes.insert(bytes.end(), stack.begin(), stack.end());
    }
  });
  return bytes;
}

std::vector<std::vector<ImageInFile>> images_in_files(
    const std::vector<std::filesystem::path>& files, Purpose purpose, Pages pages) {
  std::vector<std::vector<ImageInFile>> images(files.size());
  for_each_image(std::ssize(files), [&](std::int64_t i, int) {
    images[i] = {{files[i], pages}};
    try {
      if (has_tiff_signature(files[i])) images[i] = images_in_tiff(files[i], purpose, pages);
    } catch (const AmbiguousImage& error) {
      fail("{}: {}", files[i].string(), error.what());
    } catch (const Error&) {
      images[i][0].is_damaged = true;
    }
  });
  return images;
}

std::vector<StoredImage> images_in(const std::filesystem::path& file, Pages pages) {
  const StoredImage whole = {file, 0, [file, pages] { return read_image(file, pages); }};
  if (pages != Pages::Images) return {whole};
  std::vector<ImageInFile> listed;
  try {
    listed = images_in_files({file}, Purpose::Picture, pages)[0];
  } catch (const Error&) {
    return {whole};  // Reading it gives the cause.
  }
  if (listed.size() == 1) return {whole};
  std::vector<StoredImage> images;
  images.reserve(listed.size());
  for (const ImageInFile& image : listed) {
    const auto read = [image] {
      try {
        return image.read();
      } catch (const Error& error) {
        fail("{}: {}", image.name(), error.what());
      }
    };
    images.push_back({image.name(), image.page, read});
  }
  return images;
}

}  // namespace linnet::data
