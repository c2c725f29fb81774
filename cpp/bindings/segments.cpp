#include "bindings/segments.h"

#include "bindings/hooks.h"
#include "record/file.h"

namespace tfrio::bindings {
namespace {

class PythonStream final : public record::Input {
 public:
  explicit PythonStream(py::object read) : read_(share(std::move(read))) {}

  std::optional<uint64_t> size() const override { return std::nullopt; }

  size_t read(uint64_t /*offset*/, std::span<uint8_t> into) override {
    if (unread_.empty()) refill();
    const Bytes part = unread_.first(std::min(unread_.size(), into.size()));
    copy_bytes(part, into.data());
    unread_ = unread_.subspan(part.size());
    return part.size();
  }

 private:
  void refill() {
    const WithGil gil;
    try {
      const BytesView view(call(read_.get()));
      chunk_ = share(py::reinterpret_borrow<py::object>(view.owner()));
      unread_ = view.bytes();
    } catch (const py::error_already_set& error) {
      if (!error.matches(hook(&Hooks::stream_error))) throw;
      throw record::InputDamage(from_text(py::str(error.value())));
    }
  }

  SharedObject read_;
  SharedObject chunk_;
  Bytes unread_;
};

record::Segment to_segment(py::handle object) {
  record::Segment segment;
  segment.path = from_text(object.attr("path"));
  const py::object source = object.attr("source");
  if (py::isinstance<py::int_>(source)) {
    segment.input = std::make_shared<record::File>(segment.path, source.cast<int>());
  } else {
    segment.input = std::make_shared<PythonStream>(source);
  }
  segment.compressed = object.attr("compressed").cast<bool>();
  segment.hint = from_text(object.attr("hint"));
  segment.start = object.attr("start").cast<uint64_t>();
  segment.first_record = object.attr("first_record").cast<uint64_t>();
  segment.skip = object.attr("skip").cast<uint64_t>();
  if (const py::object take = object.attr("take"); !take.is_none())
    segment.take = take.cast<uint64_t>();
  segment.takes_last = object.attr("takes_last").cast<bool>();
  if (const py::object stated = object.attr("stated"); !stated.is_none()) {
    const auto [records, least_size, if_smaller] =
        stated.cast<std::tuple<std::optional<uint64_t>, uint64_t, py::object>>();
    segment.stated = {records, least_size, from_text(if_smaller)};
  }
  return segment;
}

}  // namespace

record::SegmentSource segment_source(py::object iterator) {
  return [segments = share(std::move(iterator))]() -> std::optional<record::Segment> {
    const WithGil gil;
    const py::object next = next_item(segments.get());
    if (!next) return std::nullopt;
    return to_segment(next);
  };
}

}  // namespace tfrio::bindings
