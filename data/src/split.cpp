#include "data/src/split.h"

#include <linnet/random.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "core/src/check.h"
#include "data/src/each_image.h"

namespace linnet::data {
namespace {

// A record is this prefix and then, for each image, a space, 't' or 'v', and two digests in hex.
constexpr std::string_view kRecordPrefix = "split-1";
constexpr std::size_t kContentDigits = 16;
constexpr std::size_t kKeyDigits = 8;
constexpr std::size_t kEntryLength = 2 + kContentDigits + kKeyDigits;

/// Digests of an image's content and key.
using Identity = std::pair<std::uint64_t, std::uint64_t>;

std::uint64_t key_digest(const std::string& key) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size());
}

std::vector<Identity> identify(const Catalogue& catalogue, std::int64_t count) {
  std::vector<Identity> identities(count);
  for_each_image(count, [&](std::int64_t i, int) {
    identities[i].second = key_digest(catalogue.key(i));
    try {
      identities[i].first = catalogue.digest(i);
    } catch (const Error&) {
      identities[i].first = 0;  // No readable file has this digest.
    }
  });
  return identities;
}

std::map<Identity, Side> parse_record(std::string_view record) {
  const auto require = [&](bool holds) {
    if (!holds) fail("the recorded split is damaged; it starts '{}'", record.substr(0, 40));
  };
  const auto number = [&](std::string_view digits) {
    std::uint64_t value = 0;
    const char* end = digits.data() + digits.size();
    require(std::from_chars(digits.data(), end, value, 16).ptr == end);
    return value;
  };
  require(record.starts_with(kRecordPrefix));
  std::map<Identity, Side> sides;
  for (std::size_t at = kRecordPrefix.size(); at < record.size(); at += kEntryLength) {
    const std::string_view entry = record.substr(at, kEntryLength);
    require(entry.size() == kEntryLength && (entry.starts_with(" t") || entry.starts_with(" v")));
    sides[{number(entry.substr(2, kContentDigits)), number(entry.substr(2 + kContentDigits))}] =
        entry[1] == 't' ? Side::Train : Side::Validation;
  }
  return sides;
}

std::vector<Side> look_up(const std::vector<Identity>& identities,
                          const std::map<Identity, Side>& recorded) {
  std::vector<Side> sides;
  for (const Identity& identity : identities) {
    const auto found = recorded.find(identity);
    sides.push_back(found == recorded.end() ? Side::Unused : found->second);
  }
  return sides;
}

}  // namespace

std::uint64_t digest_of(std::span<const std::uint8_t> bytes) {
  return std::uint64_t{bytes.size()} << 32 | crc32_z(0, bytes.data(), bytes.size());
}

void hold_out(const Dataset& dataset, const std::function<std::string(std::int64_t)>& key,
              const OpenOptions& options, std::vector<Side>& sides) {
  // For each class: a random rank and the index of each image.
  std::vector<std::vector<std::pair<std::uint64_t, std::int64_t>>> classes(
      dataset.classes().size());
  for (std::int64_t i = 0; i < dataset.size(); ++i) {
    if (sides[i] == Side::Unused) continue;
    classes[dataset.label(i)].emplace_back(Generator(options.seed, key_digest(key(i))).bits(), i);
  }
  for (auto& members : classes) {
    std::sort(members.begin(), members.end());
    const std::int64_t count = std::ssize(members);
    const std::int64_t share =
        std::llround(options.validation_fraction * static_cast<double>(count));
    const bool can_spare = count > 1 && options.validation_fraction > 0;
    const std::int64_t held = can_spare ? std::clamp<std::int64_t>(share, 1, count - 1) : 0;
    for (std::int64_t i = 0; i < count; ++i) {
      sides[members[i].second] = i < held ? Side::Validation : Side::Train;
    }
  }
}

std::string record_split(const Catalogue& catalogue, const std::vector<Side>& sides) {
  const std::vector<Identity> identities = identify(catalogue, std::ssize(sides));
  std::string record(kRecordPrefix);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (sides[i] == Side::Unused) continue;
    record += fmt::format(" {}{:0{}x}{:0{}x}", sides[i] == Side::Train ? 't' : 'v',
                          identities[i].first, kContentDigits, identities[i].second, kKeyDigits);
  }
  return record;
}

std::vector<Side> replay_split(const Catalogue& catalogue, std::string_view record) {
  return look_up(identify(catalogue, std::ssize(catalogue.source.labels)), parse_record(record));
}

std::vector<Side> sides_to_score(const Catalogue& catalogue, std::string_view record) {
  const std::map<Identity, Side> recorded = parse_record(record);
  std::set<std::uint64_t> trained;
  for (const auto& [identity, side] : recorded) {
    if (side == Side::Train) trained.insert(identity.first);
  }
  const std::vector<Identity> identities = identify(catalogue, std::ssize(catalogue.source.labels));
  const auto was_trained_on = [&](const Identity& image) { return trained.contains(image.first); };

  // The folder of the training run: its held-out images.
  std::vector<Side> sides = look_up(identities, recorded);
  if (std::any_of(identities.begin(), identities.end(), was_trained_on) &&
      std::find(sides.begin(), sides.end(), Side::Validation) != sides.end()) {
    return sides;
  }
  // Another folder, or that one with its files renamed: all that the model has not seen.
  for (std::size_t i = 0; i < sides.size(); ++i) {
    sides[i] = was_trained_on(identities[i]) ? Side::Train : Side::Validation;
  }
  return sides;
}

}  // namespace linnet::data
