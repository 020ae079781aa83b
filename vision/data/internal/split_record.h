#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "vision/data/internal/sample_table.h"
#include "vision/data/internal/signature.h"

// The text that remembers a split. docs/formats.md specifies it.
namespace linnet::data {

/// Replaying it gives the split that format version 1 made of a program's own dataset, which it
/// did not record: by name alone, without regard to copies.
inline constexpr std::string_view kUnrecordedSplit = "split-1";

std::uint64_t digest_of(std::span<const std::uint8_t> bytes);
/// The length and CRC-32. A PNG holds CRCs of its own, which cancel half the bits of this one, so
/// different files of one length often share it.
std::uint64_t digest_v1_of(std::span<const std::uint8_t> bytes);
std::uint32_t key_digest(std::string_view key);

/// An image's place in the random order in which each class gives its images to validation.
std::uint64_t rank_of(std::uint64_t seed, std::uint64_t digest);

class SplitRecord {
 public:
  struct Entry {
    std::uint64_t content;
    std::uint32_t key;
    Split split;
  };

  explicit SplitRecord(std::string_view text);
  /// The text of the sample table's sides. There is no seed if the data came split.
  static std::string of(const SampleTable& samples, std::optional<std::uint64_t> seed);
  /// For a model file: at most 45 kB, however many images there are. Other text is kept.
  static std::string abridge(const std::string& text);
  /// The text, with the images that the record of a run's starting weights has besides.
  static std::string extend(std::string text, const std::string& earlier);

  /// Sets `seen` in each item, by its content and that of its copies. Returns whether the sample
  /// table has any image that was trained on.
  bool recall(SampleTable& samples) const;
  /// Sets `is_resaved` in each decoded image that has the signature of one that was trained on.
  void find_resaved(SampleTable& samples) const;
  /// Whether these images are, as a whole, a set of which training saw no copy.
  bool kept_clear_of(const SampleTable& samples, const std::vector<std::int64_t>& images) const;
  /// Whether the record has an entry for the image. One without entries may have had any.
  bool may_list(const Item& item) const;
  /// By content alone, and only where the record is certain.
  bool has_trained(const Item& item) const;
  /// Whether the images seen as held out are exactly the recorded ones.
  bool finds_all_held_out(const SampleTable& samples) const;
  std::int64_t held_out_images() const { return held_out_.first; }

  std::optional<std::uint64_t> seed() const { return seed_; }
  int version() const { return version_; }
  bool came_split() const { return !seed_ && version_ > 1; }
  /// The item's digest in the form that this record has.
  std::uint64_t content_of(const Item& item) const {
    return version_ == 1 ? item.content_v1 : item.content;
  }
  /// Whether it knows every image by content.
  bool is_complete() const { return bound_ == UINT64_MAX; }
  /// The share of the known images that it lists: 1, or less once abridged.
  double listed_share() const;
  /// Empty once abridged.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static constexpr std::size_t kSlots = 1000;
  using Checksum = std::pair<std::int64_t, std::uint64_t>;  ///< A count, and a sum of tags.

  static Checksum checksum_of(const SampleTable& samples, const std::vector<std::int64_t>& images);
  void note(std::uint64_t tag, Seen seen);

  std::optional<std::uint64_t> seed_;
  /// By class: the lowest rank that was trained on.
  std::map<std::uint32_t, std::uint64_t> thresholds_;
  std::vector<Entry> entries_;
  std::map<std::uint64_t, Seen> seen_;  ///< By tag; once abridged, only the lowest tags.
  Checksum held_out_ = {};
  std::uint64_t bound_ = UINT64_MAX;  ///< Above this tag, a known image may be missing from those.
  int version_ = 0;
  std::set<std::pair<std::uint64_t, std::uint32_t>> listed_;  ///< The entries' contents and keys.
  std::set<Checksum> clear_sets_;
  std::set<Signature> signatures_;  ///< The training images', or once abridged a sample's.
  /// Version 1's held-out images by content and key, since its content alone is too weak.
  std::set<std::pair<std::uint64_t, std::uint32_t>> held_out_v1_;
};

}  // namespace linnet::data
