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

// The text that records a split. docs/formats.md specifies it. A record knows an image by its
// *tag*, a 44-bit hash of its content.
namespace linnet::data {

/// The record of a split that format version 1 made of a program's own dataset, and did not store.
/// Replaying it splits by name alone, without regard to copies.
inline constexpr std::string_view kUnrecordedSplit = "split-1";

std::uint64_t digest_of(std::span<const std::uint8_t> bytes);
/// Returns the digest that format version 1 used: the length and the CRC-32. A PNG holds CRCs of
/// its own, which cancel half the bits of this one, so different files of one length often share
/// it.
std::uint64_t digest_v1_of(std::span<const std::uint8_t> bytes);
std::uint32_t key_digest(std::string_view key);

/// Returns an image's rank in a seeded random order. The lowest ranks of each class go to
/// validation.
std::uint64_t rank_of(std::uint64_t seed, std::uint64_t digest);

class SplitRecord {
 public:
  struct Entry {
    std::uint64_t content;
    std::uint32_t key;
    Split split;
  };

  explicit SplitRecord(std::string_view text);
  /// Returns the record of the table's current split. `seed` is empty if the data had its own
  /// validation set.
  static std::string of(const SampleTable& samples, std::optional<std::uint64_t> seed);
  /// Shortens a record for a model file, to at most 45 kB however many images there are. Text that
  /// is no such record is returned as it is.
  static std::string abridge(const std::string& text);
  /// Adds to a record the images that only `earlier` has, which is the record of the run's starting
  /// weights.
  static std::string extend(std::string text, const std::string& earlier);

  /// Sets `seen` in each item, from its content and that of its copies. Returns whether any image
  /// of the table was trained on.
  bool recall(SampleTable& samples) const;
  /// Sets `is_resaved` in each decoded image that has the signature of one that was trained on.
  void find_resaved(SampleTable& samples) const;
  /// Returns whether these images are exactly a validation or test set whose copies the recorded
  /// run kept out of training.
  bool kept_clear_of(const SampleTable& samples, const std::vector<std::int64_t>& images) const;
  /// Returns whether the record has an entry for the image. An abridged record has no entries, and
  /// returns true for every image.
  bool may_list(const Item& item) const;
  /// Returns whether the recorded run certainly trained on an image with this content.
  bool has_trained(const Item& item) const;
  /// Returns whether the items that are marked `Seen::Validated` are exactly the recorded
  /// validation set.
  bool finds_whole_validation_set(const SampleTable& samples) const;
  std::int64_t validation_images() const { return validation_.first; }

  std::optional<std::uint64_t> seed() const { return seed_; }
  int version() const { return version_; }
  bool came_split() const { return !seed_ && version_ > 1; }
  /// Returns the item's digest in the form that this record's version uses.
  std::uint64_t content_of(const Item& item) const {
    return version_ == 1 ? item.content_v1 : item.content;
  }
  /// Returns whether the record knows every image of its run by content.
  bool is_complete() const { return bound_ == UINT64_MAX; }
  /// Returns the share of its run's images that the record knows by content: 1, or less once it is
  /// abridged.
  double listed_share() const;
  /// Returns an entry for each training and validation image. An abridged record has none.
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static constexpr std::size_t kSlots = 1000;
  /// A set of images, as their count and the sum of their tags.
  using Checksum = std::pair<std::int64_t, std::uint64_t>;

  static Checksum checksum_of(const SampleTable& samples, const std::vector<std::int64_t>& images);
  void note(std::uint64_t tag, Seen seen);

  std::optional<std::uint64_t> seed_;
  /// For the digest of each class's name, the lowest rank that was trained on.
  std::map<std::uint32_t, std::uint64_t> thresholds_;
  std::vector<Entry> entries_;
  /// How each image was used, by its tag. An abridged record keeps only the lowest tags.
  std::map<std::uint64_t, Seen> seen_;
  Checksum validation_ = {};
  /// An image with a tag above this may be missing from `seen_`.
  std::uint64_t bound_ = UINT64_MAX;
  int version_ = 0;
  std::set<std::pair<std::uint64_t, std::uint32_t>> listed_;  ///< The entries' contents and keys.
  std::set<Checksum> clear_sets_;
  /// The signatures of the training images, or of a sample of them once the record is abridged.
  std::set<Signature> signatures_;
  /// Version 1's validation images, by content and key, since its digest of the content alone is
  /// too weak.
  std::set<std::pair<std::uint64_t, std::uint32_t>> validation_v1_;
};

}  // namespace linnet::data
