// Fuzzes the tensor parser. An input is a byte that chooses the type, then a TensorProto.
#include "example/tensor.h"

#include <optional>

#include "fuzz/harness.h"
#include "tests/messages.h"

namespace tfrio::fuzz {
namespace {

const std::vector<const tensor::Type*>& all_types() {
  static const auto types = [] {
    std::vector<const tensor::Type*> found;
    for (const char kind : std::string_view("biufcO")) {
      for (const size_t size : {1, 2, 4, 8, 16}) {
        if (const tensor::Type* type = tensor::find_type(kind, size)) found.push_back(type);
      }
    }
    return found;
  }();
  return types;
}

// Filling more than this with repeats of a value takes time and shows nothing new.
constexpr size_t kMaxCount = 1 << 12;

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<std::string> values;  // Each string, or all numbers as one.

  bool operator==(const Tensor&) const = default;
};

std::optional<Tensor> parse(Bytes message, const tensor::Type& type) try {
  const tensor::Reader reader(message, type);
  require(reader.count() <= message.size() + tensor::kMaxRepeatedBytes / type.size,
          "memory follows the bytes present");
  if (reader.count() > kMaxCount) return {};
  Tensor parsed{reader.shape(), {}};
  if (type.is_string()) {
    for (const Bytes value : reader.read_strings()) parsed.values.emplace_back(as_text(value));
    require(parsed.values.size() <= reader.count(), "the strings fit the shape");
    parsed.values.resize(reader.count(), parsed.values.empty() ? "" : parsed.values.back());
  } else {
    std::vector<uint8_t> zeros(reader.count() * type.size, 0x00), ones(zeros.size(), 0xff);
    reader.read_numbers(zeros.data());
    reader.read_numbers(ones.data());
    require(zeros == ones, "every byte of the result is written");
    parsed.values.emplace_back(as_text(zeros));
  }
  return parsed;
} catch (const tensor::Invalid&) {
  return {};
} catch (const wire::Malformed&) {
  return {};
}

std::vector<uint8_t> serialize(const Tensor& parsed, const tensor::Type& type) {
  std::vector<Bytes> values;
  for (const std::string& value : parsed.values) values.push_back(as_bytes(value));
  const tensor::Writer writer(type, parsed.shape, values);
  std::vector<uint8_t> message(writer.size());
  writer.write(message.data());
  return message;
}

}  // namespace

std::vector<std::string> seeds() {
  using test::delimited;
  const std::string dim = delimited(2, test::field(1, wire::kVarint, test::varint(2)));
  std::vector<std::string> inputs;
  char choice = 0;
  for (const tensor::Type* type : all_types()) {
    const std::string start = choice++ + test::field(1, wire::kVarint, test::varint(type->code)) +
                              delimited(2, dim + dim);
    inputs.push_back(start + delimited(4, std::string(type->is_string() ? 8 : 4 * type->size, 1)));
    inputs.push_back(start + delimited(type->list_field, std::string(16, 1)));
  }
  return inputs;
}

void test_one(Bytes input) {
  const tensor::Type& type = *all_types()[take_byte(input) % all_types().size()];
  if (const std::optional<Tensor> parsed = parse(input, type)) {
    require(parse(serialize(*parsed, type), type) == parsed, "a tensor survives being written");
  }
  compare_varint_kernels(input);
}

}  // namespace tfrio::fuzz
