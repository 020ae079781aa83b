// The record of a split comes from model files, which may come from anywhere.
#include <linnet/error.h>

#include <cstdlib>

#include "vision/data/internal/split_record.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using linnet::data::SplitRecord;
  const std::string text(reinterpret_cast<const char*>(bytes), size);
  std::int64_t validation = 0;
  try {
    validation = SplitRecord(text).validation_images();
  } catch (const linnet::Error&) {
    return 0;
  }
  // Whatever was read has to survive both ways in which a record is written again.
  const SplitRecord abridged(SplitRecord::abridge(text));
  const SplitRecord extended(SplitRecord::extend(text, text));
  if (abridged.validation_images() != validation || extended.validation_images() != validation)
    std::abort();
  return 0;
}
