#include "vision/data/internal/split_record.h"

#include <linnet/random.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/internal/check.h"
#include "core/internal/digest.h"
#include "vision/data/internal/names.h"

namespace linnet::data {
namespace {

constexpr std::string_view kRecordPrefix = "split-";
constexpr int kRecordVersion = 3;
constexpr std::size_t kTagDigits = 11;

/// Returns 44 evenly spread bits of a digest, so that the images with the lowest tags are a random
/// sample.
std::uint64_t tag_of(std::uint64_t content) { return Generator(content, 1).bits() >> 20; }

std::uint32_t class_digest(const std::string& name) { return key_digest(composed(name)); }

/// Returns whether the text is a record that lists images by their content, as those from version 2
/// on do.
bool lists_contents(std::string_view text) {
  return text.starts_with(kRecordPrefix) && !text.starts_with(kUnrecordedSplit);
}

std::string signature_word(const Signature& signature) {
  return fmt::format(" g{:02x}", fmt::join(signature, ""));
}

std::string clear_set_word(std::pair<std::int64_t, std::uint64_t> checksum) {
  return fmt::format(" d{:016x}{:08x}", checksum.second, checksum.first);
}

std::string rule_text(int version, std::optional<std::uint64_t> seed,
                      const std::map<std::uint32_t, std::uint64_t>& thresholds) {
  std::string text = fmt::format("{}{}", kRecordPrefix, version);
  if (!seed) return text;
  text += fmt::format(" s{:016x}", *seed);
  for (const auto& [name, rank] : thresholds) text += fmt::format(" c{:016x}{:08x}", rank, name);
  return text;
}

}  // namespace

std::uint64_t digest_of(std::span<const std::uint8_t> bytes) {
  return Digest().add({reinterpret_cast<const char*>(bytes.data()), bytes.size()}).value();
}

std::uint64_t digest_v1_of(std::span<const std::uint8_t> bytes) {
  return std::uint64_t{bytes.size()} << 32 | crc32_z(0, bytes.data(), bytes.size());
}

std::uint32_t key_digest(std::string_view key) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size());
}

std::uint64_t rank_of(std::uint64_t seed, std::uint64_t digest) {
  return Generator(seed, digest).bits();
}

SplitRecord::SplitRecord(std::string_view text) {
  const auto require = [&](bool holds) {
    if (!holds) fail("the recorded split is damaged; it starts '{}'", text.substr(0, 40));
  };
  require(text.starts_with(kRecordPrefix));
  std::string_view rest = text.substr(kRecordPrefix.size());
  const auto number = [&](std::size_t digits) {
    std::uint64_t value = 0;
    require(rest.size() >= digits);
    const char* const end = rest.data() + digits;
    require(std::from_chars(rest.data(), end, value, 16).ptr == end);
    rest.remove_prefix(digits);
    return value;
  };
  version_ = static_cast<int>(number(1));
  require(version_ >= 1 && version_ <= kRecordVersion);
  while (!rest.empty()) {
    require(rest.size() > 2 && rest[0] == ' ');
    const char word = rest[1];
    rest.remove_prefix(2);
    if (word == 'g') {
      Signature signature;
      for (std::uint8_t& byte : signature) byte = number(2);
      signatures_.insert(signature);
      continue;
    }
    const std::uint64_t first = number(16);
    if (word == 's') {
      seed_ = first;
    } else if (word == 'c') {
      thresholds_[number(8)] = first;
    } else if (word == 'a') {
      validation_ = {number(8), first};
      for (std::size_t slot = 0; slot < kSlots; ++slot) {
        const std::uint64_t use = number(1);
        const std::uint64_t tag = number(kTagDigits);
        if (use != 0) note(tag, use == 1 ? Seen::Trained : Seen::Validated);
      }
      if (seen_.size() == kSlots) bound_ = seen_.rbegin()->first;
    } else if (word == 'p' || word == 'h') {
      require(first >> 4 * kTagDigits == 0);
      note(first, word == 'p' ? Seen::Trained : Seen::Validated);
    } else if (word == 'd') {
      clear_sets_.emplace(number(8), first);
    } else if (word == 'b') {
      bound_ = first;
    } else {
      require(word == 't' || word == 'v' || word == 'x');
      const auto key = static_cast<std::uint32_t>(number(8));
      entries_.push_back({first, key, word == 't' ? Split::Train : Split::Validation});
      listed_.emplace(first, key);
      note(tag_of(first), word == 'v' ? Seen::Validated : Seen::Trained);
      if (word == 'v' && version_ == 1) validation_v1_.emplace(first, key);
      if (word != 't') validation_ = {validation_.first + 1, validation_.second + tag_of(first)};
    }
  }
  require(validation_.first <= UINT32_MAX);
}

void SplitRecord::note(std::uint64_t tag, Seen seen) { seen_[tag] = std::max(seen_[tag], seen); }

SplitRecord::Checksum SplitRecord::checksum_of(const SampleTable& samples,
                                               const std::vector<std::int64_t>& images) {
  std::uint64_t sum = 0;
  for (const std::int64_t i : images) sum += tag_of(samples.items[i].content);
  return {std::ssize(images), sum};
}

std::string SplitRecord::of(const SampleTable& samples, std::optional<std::uint64_t> seed) {
  const std::vector<bool> trained =
      samples.groups_with([](const Item& item) { return item.split == Split::Train; });
  const std::vector<std::string> strata = samples.strata();
  std::vector<std::uint64_t> lowest(strata.size(), UINT64_MAX);
  std::string entries;
  for (const Item& item : samples.items) {
    if (!item.is_train_or_validation()) continue;
    const char word = item.split == Split::Train ? 't' : trained[item.group] ? 'x' : 'v';
    entries += fmt::format(" {}{:016x}{:08x}", word, item.content, item.key);
    if (word == 'v' || !seed) continue;
    lowest[item.label] = std::min(lowest[item.label], rank_of(*seed, item.content));
  }
  std::map<std::uint32_t, std::uint64_t> thresholds;
  for (std::size_t label = 0; label < lowest.size(); ++label) {
    if (lowest[label] == UINT64_MAX) continue;
    const auto place = thresholds.emplace(class_digest(strata[label]), UINT64_MAX);
    place.first->second = std::min(place.first->second, lowest[label]);
  }
  for (const Split split : {Split::Validation, Split::Test}) {
    const std::vector<std::int64_t> images = samples.indices_in(split);
    if (!images.empty()) entries += clear_set_word(checksum_of(samples, images));
  }
  std::set<Signature> signatures;
  for (const std::int64_t i : samples.indices_in(Split::Train)) {
    const auto signature = signature_of(samples.image_stats[i].sketch, samples.items[i].clearance);
    if (signature && signatures.insert(*signature).second) entries += signature_word(*signature);
  }
  return rule_text(kRecordVersion, seed, thresholds) + entries;
}

std::string SplitRecord::abridge(const std::string& text) {
  if (!lists_contents(text)) return text;
  const SplitRecord record(text);
  const auto [count, sum] = record.validation_;
  std::string short_text = rule_text(record.version_, record.seed_, record.thresholds_) +
                           fmt::format(" a{:016x}{:08x}", sum, count);
  auto next = record.seen_.begin();
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    if (next == record.seen_.end()) {
      short_text.append(1 + kTagDigits, '0');
    } else {
      const auto [tag, seen] = *next++;
      short_text += fmt::format("{}{:0{}x}", seen == Seen::Trained ? 1 : 2, tag, kTagDigits);
    }
  }
  for (const Checksum& checksum : record.clear_sets_) short_text += clear_set_word(checksum);
  std::map<std::uint64_t, Signature> sample;
  for (const Signature& signature : record.signatures_) {
    sample.emplace(tag_of(digest_of(signature)), signature);
    if (sample.size() > kSlots) sample.erase(std::prev(sample.end()));
  }
  for (const auto& [tag, signature] : sample) short_text += signature_word(signature);
  return short_text;
}

std::string SplitRecord::extend(std::string text, const std::string& earlier) {
  if (!lists_contents(earlier)) return text;
  const SplitRecord now(text);
  const SplitRecord before(earlier);
  for (const auto& [tag, seen] : before.seen_) {
    if (const auto found = now.seen_.find(tag); found != now.seen_.end() && found->second >= seen)
      continue;
    text += fmt::format(" {}{:016x}", seen == Seen::Trained ? 'p' : 'h', tag);
  }
  for (const Signature& signature : before.signatures_) {
    if (!now.signatures_.contains(signature)) text += signature_word(signature);
  }
  return before.is_complete() ? text : text + fmt::format(" b{:016x}", before.bound_);
}

bool SplitRecord::has_trained(const Item& item) const {
  const auto found = seen_.find(tag_of(content_of(item)));
  return found != seen_.end() && found->second == Seen::Trained &&
         !validation_v1_.contains({item.content_v1, item.key});
}

void SplitRecord::find_resaved(SampleTable& samples) const {
  for (std::int64_t i = 0; i < std::ssize(samples.image_stats) && !signatures_.empty(); ++i) {
    Item& item = samples.items[i];
    item.is_resaved = item.split != Split::Unused && !seen_.contains(tag_of(item.content)) &&
                      matches_any(samples.image_stats[i].sketch, signatures_);
  }
}

bool SplitRecord::kept_clear_of(const SampleTable& samples,
                                const std::vector<std::int64_t>& images) const {
  return clear_sets_.contains(checksum_of(samples, images));
}

bool SplitRecord::may_list(const Item& item) const {
  return entries_.empty() || listed_.contains({content_of(item), item.key});
}

double SplitRecord::listed_share() const {
  return std::min(1.0, std::ldexp(static_cast<double>(bound_), -4 * static_cast<int>(kTagDigits)));
}

bool SplitRecord::finds_whole_validation_set(const SampleTable& samples) const {
  Checksum found = {};
  for (const Item& item : samples.items) {
    if (!item.is_train_or_validation() || item.seen != Seen::Validated) continue;
    found = {found.first + 1, found.second + tag_of(content_of(item))};
  }
  return found == validation_;
}

bool SplitRecord::recall(SampleTable& samples) const {
  std::vector<Item>& items = samples.items;
  const bool related = std::ranges::any_of(items, [&](const Item& i) { return has_trained(i); });
  // A class that the record does not know may hold images of any recorded class, so it gets the
  // lowest threshold.
  std::uint64_t lowest = thresholds_.empty() ? 0 : UINT64_MAX;
  for (const auto& entry : thresholds_) lowest = std::min(lowest, entry.second);
  std::vector<std::uint64_t> thresholds;
  for (const std::string& name : samples.strata()) {
    const auto found = thresholds_.find(class_digest(name));
    thresholds.push_back(found == thresholds_.end() ? lowest : found->second);
  }

  const auto is_below = [&](const Item& item) {
    return rank_of(seed_.value_or(0), item.content) < thresholds[item.label];
  };
  // The rule is that ranks below a class's threshold were in validation. The record's sample shows
  // when it fails: for images that were relabelled, or come from an earlier run.
  const bool rule_holds = entries_.empty() && std::ranges::none_of(items, [&](const Item& item) {
                            return has_trained(item) && is_below(item);
                          });

  for (Item& item : items) {
    const std::uint64_t tag = tag_of(content_of(item));
    if (related && validation_v1_.contains({item.content_v1, item.key})) {
      item.seen = Seen::Validated;
    } else if (related && seen_.contains(tag)) {
      item.seen = seen_.at(tag);
    } else if (!related || tag <= bound_) {
      item.seen = Seen::Never;
    } else {
      item.seen = rule_holds && is_below(item) ? Seen::Validated : Seen::Perhaps;
    }
  }

  // A copy went to the same split as the first of its group. Trust that only if the checksum
  // matches, since a new copy could pull a trained image into validation.
  const std::vector<Item> alone = items;
  const auto in_validation =
      samples.groups_with([](const Item& i) { return i.seen == Seen::Validated; });
  for (Item& item : items) {
    if (item.seen == Seen::Perhaps && in_validation[item.group]) item.seen = Seen::Validated;
  }
  if (!finds_whole_validation_set(samples)) items = alone;
  const auto tainted = samples.groups_with([](const Item& i) { return i.seen >= Seen::Trained; });
  std::set<std::uint64_t> trained;
  for (const Item& item : items) {
    if (item.seen == Seen::Trained) trained.insert(item.content);
  }
  for (Item& item : items) {
    const bool is_copy = tainted[item.group] || trained.contains(item.content);
    if (is_copy && item.seen < Seen::Trained) item.seen = Seen::Perhaps;
  }
  return related;
}

}  // namespace linnet::data
