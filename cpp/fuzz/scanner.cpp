// Fuzzes the scanner. Mutation cannot guess a checksum, so an input is a recipe for a file: three
// bytes of options, then steps of two bytes and their data.
#include "fuzz/harness.h"
#include "tests/records.h"

namespace tfrio::fuzz {
namespace {

using record::kFramingSize;
using record::kHeaderSize;

enum Step : char { kRaw, kRecord, kLargeRecord, kNest, kHeader, kHugeHeader, kFlip, kCut, kSteps };

// Large enough to span several reads.
constexpr size_t kMaxFileSize = 300'000;

std::string build_file(Bytes recipe) {
  std::string file;
  while (!recipe.empty() && file.size() < kMaxFileSize) {
    const auto step = static_cast<Step>(take_byte(recipe) % kSteps);
    const size_t amount = take_byte(recipe);
    const size_t back = file.size() - std::min(amount, file.size());
    if (step == kRaw) file += as_text(take(recipe, amount));
    if (step == kRecord) file += test::frame(as_text(take(recipe, amount)));
    if (step == kLargeRecord)
      file += test::frame(std::string(amount * amount + take_byte(recipe), 'x'));
    if (step == kNest) file.replace(back, amount, test::frame(file.substr(back)));
    if (step == kHeader) file += test::header(amount);
    if (step == kHugeHeader) file += test::header((UINT64_MAX >> amount % 64) - take_byte(recipe));
    if (step == kFlip && back < file.size()) file[back] ^= 1;
    if (step == kCut) file.resize(back);
  }
  return file;
}

// The payload of the record at `offset` if there is a sound one, by the plainest means.
std::optional<Bytes> payload_at(Bytes file, size_t offset, const record::ReadOptions& options) {
  const auto is_sound = [&](Bytes part) {
    const uint32_t stored = load<uint32_t>(part.data() + part.size());
    return !options.check_crc || crc32c::mask(crc32c::of(part)) == stored;
  };
  const Bytes rest = file.subspan(offset);
  if (rest.size() < kFramingSize || !is_sound(rest.first(8))) return {};
  const uint64_t size = load<uint64_t>(rest.data());
  if (size > rest.size() - kFramingSize || size > options.max_record_size) return {};
  const Bytes payload = rest.subspan(kHeaderSize, size);
  return is_sound(payload) ? std::optional(payload) : std::nullopt;
}

// Every byte must be in one sound record, in one reported stretch, or after a reported loss.
void account_for(Bytes file, const test::Scan& scan, const record::ReadOptions& options) {
  size_t offset = 0, records = 0, stretches = 0;
  while (true) {
    const std::optional<Bytes> payload = payload_at(file, offset, options);
    if (payload) {
      require(records < scan.offsets.size() && scan.offsets[records] == offset,
              "a sound record is returned");
      require(scan.payloads[records++] == as_text(*payload), "a payload is the file's");
      offset += payload->size() + kFramingSize;
    } else if (stretches < scan.damage.size()) {
      const record::Damage& damage = scan.damage[stretches++];
      require(damage.start == offset && offset < damage.end && damage.end <= file.size(),
              "damage starts where records stop, and lies in the file");
      offset = damage.end;
    } else {
      break;
    }
  }
  require(records == scan.payloads.size(), "only sound records are returned");
  require(scan.loss.has_value() == (offset != file.size()), "no loss is silent, and none made up");
  if (!scan.loss) return;
  require(!options.recover, "recovery does not throw");
  require(scan.loss->offset == offset && scan.loss->number == records, "a loss says where it is");
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> recipes;
  for (char flags = 0; flags < 16; ++flags) {
    for (char step = 0; step < kSteps; ++step) {
      recipes.push_back({flags, static_cast<char>(step % 2), 20, kRecord, 2, 'a', 'b', kRecord, 0,
                         step, 18, kRecord, 1, 'c'});
    }
  }
  return recipes;
}

void test_one(Bytes input) {
  const uint8_t flags = take_byte(input), chunk = take_byte(input), limit = take_byte(input);
  const record::ReadOptions options{.check_crc = !(flags & 1),
                                    .max_record_size = flags & 2 ? limit : UINT64_MAX,
                                    .recover = (flags & 4) != 0};
  const std::string file = build_file(input);
  record::Segment segment = test::segment_of(file, chunk * (1 + file.size() / 1000));
  segment.compressed = flags & 8;
  account_for(as_bytes(file), test::scan(segment, options), options);

  Bytes bytes = as_bytes(file);
  compare_crc_kernels(take(bytes, 4096));
}

}  // namespace tfrio::fuzz
