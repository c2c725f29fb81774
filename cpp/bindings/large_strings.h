// Makes the `bytes` objects of a job on the thread that decodes it. Otherwise the consumer would
// copy them all, one job after another and holding the GIL, which for images is half of the work.
#pragma once

#include <unordered_map>

#include "bindings/string_maker.h"

namespace tfrio::bindings {

// `bytes` objects that Python has not seen yet, and so may be filled without the GIL. All but
// holds() need the GIL, and so does destroying this.
class LargeStrings {
 public:
  explicit LargeStrings(std::shared_ptr<StringMaker> maker) : maker_(std::move(maker)) {}

  // The contents of a new object. It holds the string, of this size or less, that starts there.
  uint8_t* allocate(size_t size);

  bool holds(Bytes string) const {
    return !objects_.empty() && !string.empty() && objects_.contains(string.data());
  }

  // Gives up the object that holds `string`, which dangles from then on; or else makes a new one.
  py::object take(Bytes string) {
    return holds(string) ? give_up(string) : maker_->make(string.data(), string.size());
  }

 private:
  py::object give_up(Bytes string);

  std::shared_ptr<StringMaker> maker_;
  std::unordered_map<const uint8_t*, py::object> objects_;
};

}  // namespace tfrio::bindings
