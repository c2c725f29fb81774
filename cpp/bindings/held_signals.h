// Keeps Ctrl-C from ending Python code halfway through a write.
#pragma once

#include <signal.h>

#include <array>

namespace tfrio::bindings {

// While it lives, the first of each signal that has a handler is held back. It is sent again when
// the handlers have been restored. A second one passes at once, so that a write that hangs can
// still be interrupted. Only the thread that runs Python's handlers may hold signals.
class HeldSignals {
 public:
  // Those that programs handle in order to stop.
  static constexpr std::array kSignals = {SIGINT,  SIGTERM, SIGHUP, SIGQUIT,
                                          SIGALRM, SIGUSR1, SIGUSR2};

  explicit HeldSignals(bool hold);
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

 private:
  std::array<bool, kSignals.size()> is_held_{};
};

}  // namespace tfrio::bindings
