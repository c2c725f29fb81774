// Finds where a key's values lie in a record, so that some can later be read without the rest.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/bytes.h"

namespace tfrio::example {

// How the bytes that were found are divided into values.
enum class Cut { kNowhere, kAtFields, kAtVarints };

// Walks each of a record's maps once, however many keys are asked for.
class Locator {
 public:
  explicit Locator(Bytes record) : record_(record) {}

  // Finds `key` in the map `map_field`, and follows the field numbers of `path` from the entry's
  // value inward. Returns the offset at which each value there starts, and at which the last ends.
  // A missing key has no bytes, at offset 0, where no key that is present can be.
  //
  // Returns nothing if the values are not in one run, or if the record is malformed.
  std::optional<std::vector<int64_t>> locate(uint32_t map_field, Bytes key,
                                             std::span<const uint32_t> path, Cut cut);

 private:
  // A value that comes in pieces is nothing, and so is a malformed map.
  using Map = std::optional<std::unordered_map<std::string_view, std::optional<Bytes>>>;

  Map read_map(uint32_t map_field) const;

  Bytes record_;
  std::unordered_map<uint32_t, Map> maps_;
};

}  // namespace tfrio::example
