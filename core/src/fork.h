#pragma once

#include <pthread.h>

#include <mutex>

namespace linnet {

/// Define one beside each mutex that guards process-wide state. `fork` then waits for the mutex, so
/// the child never inherits it locked by a thread that it lacks. No two such mutexes may nest.
template <std::mutex& kMutex>
struct LockedDuringFork {
  LockedDuringFork() {
    const auto unlock = [] { kMutex.unlock(); };
    pthread_atfork([] { kMutex.lock(); }, unlock, unlock);
  }
};

}  // namespace linnet
