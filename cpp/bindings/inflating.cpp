// What inflating in Python needs of the core.
#include <zlib.h>

#include <array>

#include "bindings/hooks.h"
#include "bindings/python.h"
#include "record/file.h"

namespace tfrio::bindings {
namespace {

// Returns bytes of the version that was opened. A stream's own checksum comes too late to keep the
// records of a file that is rewritten in place from following the old ones.
py::object read_confirmed(record::File& file, uint64_t offset, size_t size) {
  const uint64_t left = *file.size() - std::min(offset, *file.size());
  py::object result = py::bytes(nullptr, std::min<uint64_t>(size, left));
  auto* const data = reinterpret_cast<uint8_t*>(PyBytes_AS_STRING(result.ptr()));
  const std::span<uint8_t> into(data, PyBytes_GET_SIZE(result.ptr()));
  try {
    const WithoutGil unlocked;
    const size_t count = file.read(offset, into);
    file.confirm();
    if (count < into.size()) throw record::InputDamage(record::kFileShrank);
  } catch (const record::InputDamage& damage) {
    py::set_error(hook(&Hooks::stream_error), damage.what());
    throw py::error_already_set();
  }
  return result;
}

// zlib's inflate of one GZIP or ZLIB stream, stopping between DEFLATE blocks. No Python module says
// where those lie. One thread may use it at a time.
class BlockFinder {
 public:
  explicit BlockFinder(int window_bits) {
    if (inflateInit2(&stream_, window_bits) != Z_OK) throw std::bad_alloc();
  }
  BlockFinder(const BlockFinder&) = delete;
  BlockFinder& operator=(const BlockFinder&) = delete;
  ~BlockFinder() { inflateEnd(&stream_); }

  py::tuple inflate(py::handle data, size_t at_least) {
    const BytesView view(data);
    const uInt available = std::min<size_t>(view.bytes().size(), UINT_MAX);
    stream_.next_in = const_cast<uint8_t*>(view.bytes().data());
    stream_.avail_in = available;
    stream_.next_out = output_.data();
    stream_.avail_out = output_.size();
    const std::optional<int> spare_bits = run(at_least);
    if (status_ == Z_MEM_ERROR) throw std::bad_alloc();
    return py::make_tuple(to_bytes({output_.data(), produced()}), available - stream_.avail_in,
                          spare_bits);
  }

  bool eof() const { return status_ == Z_STREAM_END; }

  std::string failure() const {
    if (status_ == Z_OK || status_ == Z_BUF_ERROR || eof()) return "";
    return stream_.msg ? stream_.msg : zError(status_);
  }

 private:
  // What `data_type` holds after a call with Z_BLOCK.
  static constexpr int kSpareBits = 7, kLastBlock = 64, kBetweenBlocks = 128;

  std::optional<int> run(size_t at_least) {
    const WithoutGil unlocked;
    while ((status_ = ::inflate(&stream_, Z_BLOCK)) == Z_OK) {
      const bool block_follows =
          (stream_.data_type & (kBetweenBlocks | kLastBlock)) == kBetweenBlocks;
      if (block_follows && produced() >= at_least) return stream_.data_type & kSpareBits;
    }
    return std::nullopt;
  }

  size_t produced() const { return output_.size() - stream_.avail_out; }

  z_stream stream_{};
  int status_ = Z_OK;
  std::array<uint8_t, 256 << 10> output_;
};

}  // namespace

void bind_inflating(py::module_& module) {
  using namespace py::literals;
  py::class_<record::File>(module, "OpenFile")
      .def(py::init([](py::handle path, int descriptor) {
             const std::string name = from_text(path);
             const WithoutGil unlocked;
             return std::make_unique<record::File>(name, descriptor);
           }),
           "path"_a, "descriptor"_a)
      .def("read", &read_confirmed, "offset"_a, "size"_a);
  py::class_<BlockFinder>(module, "BlockFinder")
      .def(py::init<int>(), "window_bits"_a)
      .def("inflate", &BlockFinder::inflate, "data"_a, "at_least"_a)
      .def_property_readonly("eof", &BlockFinder::eof)
      .def_property_readonly("failure", &BlockFinder::failure);
}

}  // namespace tfrio::bindings
