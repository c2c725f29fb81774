#include "bindings/held_signals.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace tfrio::bindings {
namespace {

struct Hold {
  struct sigaction original;
  pid_t process;
  std::atomic<bool> has_come;
};

Hold holds[HeldSignals::kSignals.size()];

void hold_signal(int signal) {
  const auto& signals = HeldSignals::kSignals;
  Hold& hold = holds[std::ranges::find(signals, signal) - signals.begin()];
  // A child that another thread forked has inherited this handler, and nothing will restore it.
  if (hold.process == ::getpid() && !hold.has_come.exchange(true)) return;
  hold.has_come = false;
  hold.original.sa_handler(signal);
}

// Python's handler is of this kind. Those that take more arguments belong to other libraries.
bool has_simple_handler(const struct sigaction& action) {
  return !(action.sa_flags & SA_SIGINFO) && action.sa_handler != SIG_DFL &&
         action.sa_handler != SIG_IGN && action.sa_handler != hold_signal;
}

}  // namespace

HeldSignals::HeldSignals(bool hold) {
  for (size_t i = 0; hold && i < kSignals.size(); ++i) {
    struct sigaction action;
    if (::sigaction(kSignals[i], nullptr, &action) != 0 || !has_simple_handler(action)) continue;
    holds[i].original = action;
    holds[i].process = ::getpid();
    action.sa_handler = hold_signal;
    is_held_[i] = ::sigaction(kSignals[i], &action, nullptr) == 0;
  }
}

HeldSignals::~HeldSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) {
    if (!is_held_[i]) continue;
    struct sigaction found;
    ::sigaction(kSignals[i], &holds[i].original, &found);
    // The program may have chosen another handler in the meantime.
    if (found.sa_handler != hold_signal) ::sigaction(kSignals[i], &found, nullptr);
    if (holds[i].has_come.exchange(false)) ::raise(kSignals[i]);
  }
}

}  // namespace tfrio::bindings
