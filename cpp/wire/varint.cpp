#include "wire/varint.h"

#include "base/cpu.h"
#include "wire/varint_kernels.h"

namespace tfrio::wire {
namespace {

size_t decode_one_by_one(Bytes packed, std::span<int64_t> out) {
  const uint8_t* const end = packed.data() + packed.size();
  size_t count = 0;
  for (const uint8_t* in = packed.data(); in != end; ++count) {
    uint64_t value;
    in = read_varint(in, end, value);
    if (!in) return kMalformed;
    if (count < out.size()) out[count] = static_cast<int64_t>(value);
  }
  return count;
}

uint8_t* encode_one_by_one(std::span<const int64_t> values, uint8_t* out) {
  for (const int64_t value : values) out = write_varint(static_cast<uint64_t>(value), out);
  return out;
}

}  // namespace

constinit const Kernel kPortable{"portable", decode_one_by_one, encode_one_by_one};

std::vector<Kernel> supported_kernels() {
  std::vector<Kernel> kernels{kPortable};
#if defined(__x86_64__)
  const cpu::Features has = cpu::features();
  if (has.avx2) kernels.push_back(kAvx2);
  if (has.avx512) kernels.push_back(kAvx512);
#elif defined(__aarch64__)
  kernels.push_back(kNeon);
#endif
  return kernels;
}

// Chosen as the library loads, so that a call is one indirect jump.
static const Kernel chosen = cpu::choose(supported_kernels());

size_t decode_varints(Bytes packed, std::span<int64_t> out) { return chosen.decode(packed, out); }

uint8_t* encode_varints(std::span<const int64_t> values, uint8_t* out) {
  return chosen.encode(values, out);
}

bool has_quick_pext() {
#if defined(__x86_64__)
  // AMD's is microcode before Zen 3.
  return chosen.name != kPortable.name && !__builtin_cpu_is("amdfam15h") &&
         !__builtin_cpu_is("amdfam17h");
#else
  return false;
#endif
}

std::string_view kernel_name() { return chosen.name; }

}  // namespace tfrio::wire
