// Each record is one of TensorFlow's Event messages. They need so little of protobuf that they are
// written by hand, which keeps the library out of programs that train.
#include "vision/train/src/tensorboard.h"

#include <bit>
#include <cstdint>

namespace linnet::training {
namespace {

std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i & 255);
  return text;
}

std::string varint(std::uint64_t value) {
  std::string text;
  for (; value >= 128; value >>= 7) text += static_cast<char>(value % 128 + 128);
  return text + static_cast<char>(value);
}

enum class WireType { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

std::string proto_field(int number, WireType type, const std::string& value) {
  return varint(8 * number + static_cast<int>(type)) +
         (type == WireType::Bytes ? varint(value.size()) : "") + value;
}

/// CRC-32C, which zlib lacks, turned and offset as TFRecord has it.
std::string masked_crc(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82F63B78U;
  }
  return little_endian(std::rotr(~crc, 15) + 0xA282EAD8U, 4);
}

std::string event_record(double time, const std::string& fields) {
  const std::string event =
      proto_field(1, WireType::Fixed64, little_endian(std::bit_cast<std::uint64_t>(time), 8)) +
      fields;
  const std::string length = little_endian(event.size(), 8);
  return length + masked_crc(length) + event + masked_crc(event);
}

std::string scalar_summary(const std::string& tag, double value) {
  const std::string number =
      little_endian(std::bit_cast<std::uint32_t>(static_cast<float>(value)), 4);
  return proto_field(1, WireType::Bytes,
                     proto_field(1, WireType::Bytes, data::to_utf8(tag)) +
                         proto_field(2, WireType::Fixed32, number));
}

}  // namespace

std::string tensorboard_events(const std::vector<EpochReport>& epochs, double start_time) {
  std::string file = event_record(start_time, proto_field(3, WireType::Bytes, "brain.Event:2"));
  for (const EpochReport& epoch : epochs) {
    std::string summary = scalar_summary("train/loss", epoch.train_loss) +
                          scalar_summary("train/lr", epoch.lr) +
                          scalar_summary("train/images_per_s", epoch.images_per_s) +
                          scalar_summary("val/loss", epoch.validation_loss);
    for (const TaskMetric& metric : epoch.metrics)
      summary += scalar_summary("val/" + metric.name, metric.value);
    start_time += epoch.seconds;
    file += event_record(start_time, proto_field(2, WireType::Varint, varint(epoch.epoch)) +
                                         proto_field(5, WireType::Bytes, summary));
  }
  return file;
}

}  // namespace linnet::training
