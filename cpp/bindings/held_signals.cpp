#include "bindings/held_signals.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

namespace tfrio::bindings {
namespace {

enum class State { kIdle, kHolding, kHasCome };

struct Hold {
  struct sigaction original;
  pid_t process;
  std::atomic<State> state;
};

Hold holds[HeldSignals::kSignals.size()];

void hold_signal(int signal) {
  const auto& signals = HeldSignals::kSignals;
  Hold& hold = holds[std::ranges::find(signals, signal) - signals.begin()];
  // A child that another thread forked has inherited this handler, and nothing will restore it.
  const bool is_own = hold.process == ::getpid();
  // On another thread, this may still run once the hold is over.
  State state = State::kHolding;
  if (is_own && hold.state.compare_exchange_strong(state, State::kHasCome)) return;
  state = State::kHasCome;
  hold.state.compare_exchange_strong(state, State::kHolding);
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
    holds[i].state = State::kHolding;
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
    if (holds[i].state.exchange(State::kIdle) == State::kHasCome) ::raise(kSignals[i]);
  }
}

}  // namespace tfrio::bindings
