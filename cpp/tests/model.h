// A record as plain values, with a slow and simple parser to hold the decoder to, and the ways to
// and from the decoder's and the encoder's columns. The fuzz targets use these too.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "example/decoder.h"

namespace tfrio::test {

struct Feature {
  example::Kind kind = example::Kind::kNone;
  std::vector<std::string> values;  // Each string, or the bytes of each number.

  bool operator==(const Feature&) const = default;
};

struct Model {
  std::map<std::string, Feature> context;
  std::map<std::string, std::vector<Feature>> feature_lists;

  bool operator==(const Model&) const = default;
};

// Follows protobuf's rules for merging. Throws wire::Malformed.
Model parse_plainly(Bytes record);

// The values of list `index` of a column whose dtype is that of its kind.
std::vector<std::string> list_at(const example::ColumnSpec& spec, const example::Column& column,
                                 size_t index);

// Whether the decoder, asked for all that `model` holds, finds just that in `record`. With
// `fixed_widths`, it is told how many values each context feature has.
bool decodes_to(Bytes record, const Model& model, bool fixed_widths);

// Whether a decoder that learns the pattern of the first record gives the same columns, and the
// same failure, as one that searches each record.
bool pattern_changes_nothing(const example::Schema& schema, std::initializer_list<Bytes> records);

// By the encoder. All steps of a feature list must be of one kind.
std::vector<uint8_t> encode(const Model& model);

}  // namespace tfrio::test
