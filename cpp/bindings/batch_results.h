// Turns a job's batches into Python objects, on the thread that ran it or on the consumer's.
#pragma once

#include "bindings/results.h"
#include "pipeline/job.h"

namespace tfrio::bindings {

// For jobs whose batches take_batch() will be asked for. The schema must outlive them. With
// `has_workers`, the costly part of that is done as each job runs.
pipeline::Reading reading_of(const record::ReadOptions& options, const CompiledSchema* schema,
                             bool has_workers,
                             std::shared_ptr<StringMaker> strings = StringMaker::create());

// Each batch can be taken once. Without a schema, it is an array of the records' bytes.
py::object take_batch(pipeline::Job& job, const CompiledSchema* schema, size_t batch);

}  // namespace tfrio::bindings
