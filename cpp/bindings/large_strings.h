// Makes the `bytes` objects of a job on the thread that decoded it. Otherwise the consumer would
// copy them all, one job after another and holding the GIL, which for images is half of the work.
#pragma once

#include "bindings/python.h"
#include "pipeline/job.h"

namespace tfrio::bindings {

// Does nothing unless the strings are large. It takes the GIL only to allocate. The job's
// `attachment` becomes a list that has, for each column, a list of all its strings.
void make_large_strings(const example::Schema& schema, pipeline::Job& job);

}  // namespace tfrio::bindings
