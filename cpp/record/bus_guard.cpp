#include "record/bus_guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

#include <atomic>

namespace tfrio::record::bus_guard {
namespace {

// Holds the sigjmp_buf of a thread that is copying. The first use of a thread_local variable may
// allocate, which a signal handler must not do.
const pthread_key_t escape_key = [] {
  pthread_key_t key;
  ::pthread_key_create(&key, nullptr);
  return key;
}();

struct sigaction previous_action;

// A forked child may install the handler once more, since PyTorch's workers start by replacing it.
std::atomic<bool> has_installed = false;
[[maybe_unused]] const int fork_reset =
    ::pthread_atfork(nullptr, nullptr, [] { has_installed = false; });

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_fault = info->si_code == BUS_ADRERR || info->si_code == BUS_OBJERR;
  // macOS on ARM reports every bus error as one of alignment.
  const bool may_be_fault = is_fault || info->si_code == BUS_ADRALN;
  auto* escape = static_cast<sigjmp_buf*>(::pthread_getspecific(escape_key));
  if (escape && may_be_fault) siglongjmp(*escape, 1);
  // The earlier handler takes over. If it passes the signal back, the default action follows.
  ::sigaction(signal, &previous_action, nullptr);
  previous_action = {};
  // A fault comes again by itself on return.
  if (!is_fault) ::raise(signal);
}

bool is_armed() {
  struct sigaction current;
  ::sigaction(SIGBUS, nullptr, &current);
  if (current.sa_sigaction != on_bus_error) {
    if (has_installed.exchange(true)) return false;
    previous_action = current;
    struct sigaction ours{};
    ours.sa_sigaction = on_bus_error;
    // Jumping out of the handler must not leave the signal blocked.
    ours.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
    if (::sigaction(SIGBUS, &ours, nullptr) != 0) return false;
  }
  sigset_t blocked;
  ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return !sigismember(&blocked, SIGBUS);
}

}  // namespace

bool run(const std::function<void()>& copy) {
  sigjmp_buf escape;
  if (!is_armed() || ::pthread_setspecific(escape_key, &escape) != 0) return false;
  if (sigsetjmp(escape, 0) != 0) {
    ::pthread_setspecific(escape_key, nullptr);
    return false;
  }
  copy();
  ::pthread_setspecific(escape_key, nullptr);
  return true;
}

}  // namespace tfrio::record::bus_guard
