// Touching a mapped page raises SIGBUS if its file has shrunk or its disk fails. This turns that
// signal into a return value, for our own reads alone.
#pragma once

#include <functional>

namespace tfrio::record::bus_guard {

// Calls `copy`, and returns false if it did not finish. It is left wherever the fault comes, so it
// must do nothing but copy bytes.
//
// The handler is installed at the first call in each process, and passes other faults on. If
// another handler has replaced it since, or this thread blocks the signal, `copy` is not called at
// all.
bool run(const std::function<void()>& copy);

}  // namespace tfrio::record::bus_guard
