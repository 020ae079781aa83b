#include <linnet/safetensors.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

#include "core/internal/atomic_file.h"
#include "core/internal/check.h"
#include "core/internal/dispatch.h"
#include "nn/internal/tensor_file.h"
#include "nn/src/safetensors/checksum.h"
#include "nn/src/safetensors/header.h"
#include "nn/src/safetensors/other_formats.h"

// A file is the header's length in 8 bytes, the header, and then each tensor's elements, row-major.
namespace linnet::nn {
namespace {

std::string_view bytes_at(const void* data, std::size_t count) {
  return {static_cast<const char*>(data), count};
}

class TensorFileReader {
 public:
  explicit TensorFileReader(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error)) {
      fail("{}", error ? error.message() : "it is not a regular file");
    }
    stream_.open(path, std::ios::binary | std::ios::ate);
    if (!stream_) fail("{}", std::generic_category().message(errno));
    // The size comes from the open file, since a save may replace the path at any moment.
    const std::int64_t file_bytes = stream_.tellg();
    stream_.seekg(0);
    read_header(file_bytes);
  }

  explicit TensorFileReader(std::span<const std::byte> bytes) : unread_(bytes) {
    read_header(std::ssize(bytes));
  }

  const Metadata& metadata() const { return header_.metadata; }

  TensorFile read_all() {
    TensorMap tensors;
    for (const safetensors::Entry& entry : header_.entries) {
      tensors.emplace(entry.name, read_tensor(entry));
    }
    if (recorded_checksum_ && recorded_checksum_.mapped() != checksum_.text(metadata())) {
      fail(
          "the file is damaged: it does not match its checksum. If it was edited on purpose, "
          "remove \"{}\" from its metadata",
          safetensors::kChecksumKey);
    }
    return {std::move(tensors), metadata()};
  }

 private:
  void read(void* destination, std::int64_t bytes) {
    if (!unread_.empty() && bytes > 0) {  // The header has been checked against the size.
      std::memcpy(destination, unread_.data(), bytes);
      unread_ = unread_.subspan(bytes);
    } else if (bytes > 0 && !stream_.read(static_cast<char*>(destination), bytes)) {
      fail("the file could not be read to its end");
    }
  }

  void read_header(std::int64_t file_bytes) {
    if (file_bytes < 8) fail("it has {} bytes, too few for a safetensors file", file_bytes);
    std::uint64_t length = 0;
    read(&length, 8);
    safetensors::refuse_other_formats(bytes_at(&length, 8));
    if (length > safetensors::kMaxHeaderBytes) {
      fail("it is not a safetensors file: its header would take {} bytes, over the limit of {}",
           length, safetensors::kMaxHeaderBytes);
    }
    const auto header_bytes = static_cast<std::int64_t>(length);
    if (header_bytes > file_bytes - 8) {
      fail("its header takes {} bytes, but the file is cut short after {}", length, file_bytes - 8);
    }
    std::string text(length, '\0');
    read(text.data(), header_bytes);
    header_ = safetensors::parse_header(text, file_bytes - 8 - header_bytes);
    recorded_checksum_ = header_.metadata.extract(safetensors::kChecksumKey);
  }

  Tensor read_tensor(const safetensors::Entry& entry) {
    const safetensors::ElementType& type = *entry.type;
    Tensor tensor = empty(entry.shape, type.loaded_as);
    void* const elements = with_element(
        type.loaded_as, [&]<typename T>() -> void* { return tensor.mutable_data<T>(); });
    const std::int64_t bytes = entry.end - entry.begin;
    std::string unconverted(type.convert == nullptr ? 0 : bytes, '\0');
    void* const stored = type.convert == nullptr ? elements : unconverted.data();
    read(stored, bytes);
    if (recorded_checksum_) checksum_.add(entry, bytes_at(stored, bytes));
    if (type.convert != nullptr) type.convert(unconverted.data(), elements, tensor.numel());
    return tensor;
  }

  std::ifstream stream_;
  std::span<const std::byte> unread_;  ///< What is left to read, if the file is in memory.
  safetensors::Header header_;
  Metadata::node_type recorded_checksum_;
  safetensors::Checksum checksum_;
};

/// Puts wider elements first, which aligns every tensor without gaps.
safetensors::Header lay_out_file(const TensorMap& tensors, const Metadata& metadata) {
  safetensors::Header header = {{}, metadata};
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("tensor \"{}\" is none", name);
    header.entries.push_back({name, &safetensors::element_type_of(tensor.dtype()), tensor.shape()});
  }
  std::stable_sort(
      header.entries.begin(), header.entries.end(),
      [](const auto& left, const auto& right) { return left.type->size > right.type->size; });
  std::int64_t offset = 0;
  for (safetensors::Entry& entry : header.entries) {
    entry.begin = offset;
    offset += tensors.at(entry.name).numel() * static_cast<std::int64_t>(entry.type->size);
    entry.end = offset;
  }
  return header;
}

void write_tensor_file(const std::filesystem::path& path, const TensorMap& tensors,
                       const Metadata& metadata) {
  safetensors::Header header = lay_out_file(tensors, metadata);
  const auto for_each_tensor = [&](const auto& take) {
    for (const safetensors::Entry& entry : header.entries) {
      const Tensor tensor = tensors.at(entry.name).detach().contiguous();
      with_element(tensor.dtype(), [&]<typename T>() {
        take(entry, bytes_at(tensor.data<T>(), entry.end - entry.begin));
      });
    }
  };
  header.metadata.erase(safetensors::kChecksumKey);
  if (safetensors::wants_checksum(metadata)) {
    safetensors::Checksum checksum;
    for_each_tensor([&](const auto& entry, std::string_view bytes) { checksum.add(entry, bytes); });
    header.metadata.emplace(safetensors::kChecksumKey, checksum.text(header.metadata));
  }
  const std::string text = safetensors::format_header(header);
  const std::uint64_t length = text.size();

  AtomicFile file(path);
  file.write(bytes_at(&length, 8));
  file.write(text);
  for_each_tensor([&](const auto&, std::string_view bytes) { file.write(bytes); });
  file.commit();
}

template <typename Body>
auto with_path_in_errors(std::string_view op, const std::filesystem::path& path, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail("{}: {}: {}", op, path.string(), error.what());
  }
}

}  // namespace

void save_tensors(const std::filesystem::path& path, const TensorMap& tensors,
                  const Metadata& metadata) {
  with_path_in_errors("save_tensors", path, [&] { write_tensor_file(path, tensors, metadata); });
}

TensorFile read_tensor_file(const std::filesystem::path& path) {
  return with_path_in_errors("load_tensors", path,
                             [&] { return TensorFileReader(path).read_all(); });
}

TensorFile decode_tensor_file(std::span<const std::byte> bytes) {
  return TensorFileReader(bytes).read_all();
}

TensorMap load_tensors(const std::filesystem::path& path) { return read_tensor_file(path).tensors; }

Metadata load_metadata(const std::filesystem::path& path) {
  return with_path_in_errors("load_metadata", path,
                             [&] { return TensorFileReader(path).metadata(); });
}

}  // namespace linnet::nn
