#include "nn/src/safetensors/header.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "core/internal/check.h"

namespace linnet::nn::safetensors {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";
constexpr std::int64_t kMaxNumber = std::numeric_limits<std::int64_t>::max();

/// A name from a file, shortened and with its control characters escaped.
std::string shown(const std::string& name) {
  return Json(name.substr(0, 200)).dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The size of the entry's data. Empty axes count as 1 against the limit, to keep strides in range.
std::int64_t checked_bytes(const Entry& entry) {
  std::int64_t room = kMaxNumber / 8;
  auto bytes = static_cast<std::int64_t>(entry.type->size);
  for (const std::int64_t size : entry.shape) {
    room /= std::max<std::int64_t>(size, 1);
    if (room == 0)
      fail("tensor {} has the impossibly large shape {}", shown(entry.name), entry.shape);
    bytes *= size;
  }
  return bytes;
}

/// Builds a Header token by token, so that a bad one is refused at its first wrong token, without
/// a tree of the whole text. The format has three levels: names, fields and lists of numbers.
class HeaderReader final : public Json::json_sax_t {
 public:
  Header take() { return std::move(header_); }

  bool start_object(std::size_t /*size*/) override {
    if (level_ == Level::Outside) return enter(Level::Names);
    if (level_ != Level::Names) refuse("an object, which is nested too deeply");
    entry_ = {};
    offsets_.clear();
    fields_.clear();
    return enter(Level::Fields);
  }

  bool end_object() override {
    if (level_ == Level::Names) return enter(Level::Outside);
    if (!in_metadata()) finish_entry();
    return enter(Level::Names);
  }

  bool start_array(std::size_t /*size*/) override {
    if (level_ == Level::List) refuse("a list, which is nested too deeply");
    if (list() == nullptr && !in_unknown_field()) refuse("a list");
    return enter(Level::List);
  }

  bool end_array() override { return enter(Level::Fields); }

  bool key(std::string& text) override {
    const bool is_name = level_ == Level::Names;
    if (!(is_name ? names_ : fields_).insert(text).second) {
      fail("the header has the key {} twice", shown(text));
    }
    (is_name ? name_ : field_) = text;
    return true;
  }

  bool string(std::string& text) override {
    if (level_ != Level::Fields) return skip("a string");
    if (in_metadata()) return header_.metadata.emplace(field_, std::move(text)).second;
    if (field_ != "dtype") return skip("a string");
    entry_.type = &element_type_named(text);
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    Shape* const numbers = list();
    if (level_ != Level::List || numbers == nullptr) return skip("a number");
    if (value > static_cast<std::uint64_t>(kMaxNumber)) refuse("a number of 2^63 or more");
    if (numbers->size() == kMaxRank) refuse(fmt::format("more than {} numbers", kMaxRank));
    numbers->push_back(static_cast<std::int64_t>(value));
    return true;
  }

  // Some writers put null for "no metadata".
  bool null() override { return (level_ == Level::Names && in_metadata()) || skip("null"); }
  bool boolean(bool /*value*/) override { return skip("a boolean"); }
  bool number_integer(std::int64_t /*value*/) override { return skip("a negative number"); }
  bool number_float(double /*value*/, const std::string& /*text*/) override {
    return skip("a number that is not a 64-bit integer");
  }
  bool binary(Json::binary_t& /*value*/) override { return skip("binary data"); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fail("the header is not valid JSON in UTF-8, at its byte {}", position);
  }

 private:
  enum class Level { Outside, Names, Fields, List };

  bool enter(Level level) {
    level_ = level;
    return true;
  }

  bool in_metadata() const { return name_ == kMetadataKey; }
  bool in_tensor() const { return level_ >= Level::Fields && !in_metadata(); }
  bool in_unknown_field() { return in_tensor() && field_ != "dtype" && list() == nullptr; }

  /// Where the numbers of the current field go, if it is one of the two lists.
  Shape* list() {
    if (!in_tensor()) return nullptr;
    if (field_ == "shape") return &entry_.shape;
    return field_ == "data_offsets" ? &offsets_ : nullptr;
  }

  /// Passes over a value in a tensor's unknown field, and refuses it anywhere else.
  bool skip(std::string_view found) {
    if (!in_unknown_field()) refuse(found);
    return true;
  }

  [[noreturn]] void refuse(std::string_view found) const {
    if (level_ == Level::Outside) fail("the header must be a JSON object, but is {}", found);
    if (level_ == Level::Names) fail("{} must be an object, but is {}", shown(name_), found);
    fail("{} of {} must not hold {}", shown(field_), shown(name_), found);
  }

  void finish_entry() {
    if (entry_.type == nullptr || !fields_.contains("shape") || offsets_.size() != 2) {
      fail("tensor {} must have a dtype, a shape and two data_offsets", shown(name_));
    }
    entry_.name = name_;
    entry_.begin = offsets_[0];
    entry_.end = offsets_[1];
    if (const std::int64_t bytes = checked_bytes(entry_); bytes != entry_.end - entry_.begin) {
      fail("tensor {} is {} {}, which takes {} bytes, but its data_offsets are {}", shown(name_),
           entry_.type->name, entry_.shape, bytes, offsets_);
    }
    header_.entries.push_back(std::move(entry_));
  }

  Header header_;
  Level level_ = Level::Outside;
  std::set<std::string> names_;
  std::string name_;
  std::set<std::string> fields_;  // The fields seen so far under the current name.
  std::string field_;
  Entry entry_;
  Shape offsets_;
};

}  // namespace

Header parse_header(std::string_view text, std::int64_t data_bytes) {
  HeaderReader reader;
  Json::sax_parse(text, &reader);
  Header header = reader.take();

  std::sort(header.entries.begin(), header.entries.end(),
            [](const Entry& left, const Entry& right) {
              return std::tie(left.begin, left.end) < std::tie(right.begin, right.end);
            });
  std::int64_t covered = 0;
  for (const Entry& entry : header.entries) {
    if (entry.begin != covered) {
      fail("tensor {} starts at byte {} of the data, but the tensors before it end at {}",
           shown(entry.name), entry.begin, covered);
    }
    covered = entry.end;
  }
  if (covered != data_bytes) {
    fail("the header describes {} bytes of data, but the file {} {}", covered,
         covered > data_bytes ? "is cut short after" : "has", data_bytes);
  }
  return header;
}

std::string format_header(const Header& header) {
  Json root = Json::object();
  if (!header.metadata.empty()) root[std::string(kMetadataKey)] = header.metadata;
  for (const Entry& entry : header.entries) {
    if (entry.name == kMetadataKey) fail("the name {} is reserved", kMetadataKey);
    if (entry.shape.size() > kMaxRank) {
      fail("tensor {} has {} axes, over the limit of {}", shown(entry.name), entry.shape.size(),
           kMaxRank);
    }
    checked_bytes(entry);
    root[entry.name] = {{"dtype", entry.type->name},
                        {"shape", entry.shape},
                        {"data_offsets", {entry.begin, entry.end}}};
  }

  std::string text;
  try {
    text = root.dump();
  } catch (const Json::type_error& error) {
    fail("names and metadata must be UTF-8: {}", error.what());
  }
  text.append((8 - text.size() % 8) % 8, ' ');
  if (text.size() > kMaxHeaderBytes) {
    fail("the header would take {} bytes, over the limit of {}", text.size(), kMaxHeaderBytes);
  }
  return text;
}

}  // namespace linnet::nn::safetensors
