// Every call to MPI.
#include <linnet/distributed.h>

#include "core/internal/check.h"
#include "vision/train/distributed/launch.h"
#include "vision/train/internal/distributed/transport.h"

#ifdef LINNET_WITH_MPI
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <set>
#include <thread>
#include <utility>

#include "core/internal/dispatch.h"
#endif

namespace linnet::distributed {

void fail_job(int rank, const std::string& message) {
  if (rank == 0) throw Error(message);
  throw SecondaryError(message);
}

#ifndef LINNET_WITH_MPI

Transport* connect_ranks() {
  if (launched_ranks() == 1) return nullptr;
  fail(
      "this is one of several processes that an MPI launcher started, but Linnet was built without "
      "MPI, so each would train on its own; install Open MPI (libopenmpi-dev) and build again with "
      "-DLINNET_WITH_MPI=ON");
}

#else

namespace {

void check_mpi(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  fail("MPI: {}", text.data());
}

int mpi_count(std::size_t count) {
  if (count > INT_MAX) fail("MPI: {} values are more than one message can hold", count);
  return static_cast<int>(count);
}

/// A communicator whose messages cannot meet the host program's, or those of another.
MPI_Comm private_communicator() {
  MPI_Comm communicator = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &communicator));
  check_mpi(MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN));
  return communicator;
}

/// Times a loop that polls. It spins at first, as MPI's own waits do, and then frees the core.
class Wait {
 public:
  explicit Wait(double spin_seconds = 0) : spin_seconds_(spin_seconds) {}

  double seconds() const { return seconds_; }

  void pause() {
    if (seconds_ >= spin_seconds_) std::this_thread::sleep_for(std::chrono::microseconds(100));
    const Clock::time_point before = std::exchange(last_, Clock::now());
    // A longer gap means that this process was suspended, as a scheduler does to a whole job.
    seconds_ += std::min(std::chrono::duration<double>(last_ - before).count(), 0.25);
  }

 private:
  using Clock = std::chrono::steady_clock;

  double spin_seconds_;
  Clock::time_point last_ = Clock::now();
  double seconds_ = 0;
};

// MPI_Finalize waits for the other ranks, so a rank that failed would wait there for ever, while
// they wait for it in a collective. Each rank therefore sends a farewell first, which says how
// many collectives it has joined, and a wait for any later one throws.
//
// A rank that has waited too long sends an alarm. Every other rank that is waiting answers with its
// own, so those that stay silent are the ones that hold up the job.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(double timeout) : timeout_(timeout) {
    check_mpi(MPI_Comm_rank(notice_communicator_, &rank_));
    check_mpi(MPI_Comm_size(notice_communicator_, &size_));
    expect_notice();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  std::string all_gather(std::string mine, const std::vector<std::size_t>& sizes) override {
    Operation& gather = start(kMessages);
    gather.sent = std::move(mine);
    std::size_t total = 0;
    for (const std::size_t size : sizes) {
      gather.counts.push_back(mpi_count(size));
      gather.offsets.push_back(mpi_count(total));
      total += size;
    }
    gather.received.resize(total);
    check_mpi(MPI_Iallgatherv(gather.sent.data(), gather.counts[rank_], MPI_BYTE,
                              gather.received.data(), gather.counts.data(), gather.offsets.data(),
                              MPI_BYTE, communicators_[kMessages], &gather.request));
    return finish(kMessages).received;
  }

  std::string broadcast(std::string bytes) override {
    Operation& cast = start(kMessages);
    cast.received = std::move(bytes);
    check_mpi(MPI_Ibcast(cast.received.data(), mpi_count(cast.received.size()), MPI_BYTE, 0,
                         communicators_[kMessages], &cast.request));
    return finish(kMessages).received;
  }

  void start_sum(const Tensor& values) override {
    Operation& sum = start(kSums);
    sum.values = values;
    sum.total = empty_like(values);
    with_floating(values.dtype(), [&]<typename T>() {
      check_mpi(MPI_Iallreduce(values.data<T>(), sum.total.mutable_data<T>(),
                               mpi_count(values.numel()),
                               std::same_as<T, float> ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM,
                               communicators_[kSums], &sum.request));
    });
  }

  void advance_sums() override {
    for (Operation& sum : running_[kSums]) {
      if (!has_completed(sum.request, MPI_STATUS_IGNORE)) return;
    }
  }

  std::vector<Tensor> finish_sums() override {
    std::vector<Tensor> totals;
    while (!running_[kSums].empty()) totals.push_back(finish(kSums).total);
    return totals;
  }

  /// Returns once every rank has called it, and tells whether they joined the same collectives.
  bool take_leave() {
    std::vector<MPI_Request> sends = tell_others(kFarewell);
    // There is no time limit, since another rank may have long work of its own left.
    for (Wait wait; std::ssize(farewells_) < size_ - 1; wait.pause()) {
      read_notices();
      if (!stalled_.empty() && wait.seconds() > kAnswerSeconds) {
        // Every rank that can has now told of it, and MPI_Finalize would wait for the others.
        MPI_Abort(notice_communicator_, EXIT_FAILURE);
      }
    }
    check_mpi(MPI_Waitall(size_, sends.data(), MPI_STATUSES_IGNORE));
    const auto in_step = [&](const Farewell& farewell) { return farewell.joined == joined_; };
    if (!std::all_of(farewells_.begin(), farewells_.end(), in_step)) return false;
    finish_sums();
    return true;
  }

 private:
  enum Channel { kMessages, kSums, kChannels };
  enum Notice { kFarewell, kAlarm };
  using Counts = std::array<std::int64_t, kChannels>;

  static constexpr double kSpinSeconds = 1;
  static constexpr double kAnswerSeconds = 2;

  /// Owns all that MPI may touch until the request completes, even after an exception.
  struct Operation {
    MPI_Request request = MPI_REQUEST_NULL;
    std::int64_t number = 0;  // On its channel, from 1.
    std::string sent;
    std::string received;
    std::vector<int> counts;
    std::vector<int> offsets;
    Tensor values;
    Tensor total;
  };

  struct Farewell {
    int rank;
    Counts joined;
  };

  static bool has_completed(MPI_Request& request, MPI_Status* status) {
    int completed = 0;
    check_mpi(MPI_Test(&request, &completed, status));
    return completed != 0;
  }

  Operation& start(Channel channel) {
    if (!stalled_.empty()) fail_job(rank_, stalled_);
    if (!running_[kMessages].empty()) fail_job(rank_, "an earlier exchange between ranks failed");
    Operation& operation = running_[channel].emplace_back();
    operation.number = ++joined_[channel];
    return operation;
  }

  /// Waits for the oldest operation on the channel.
  Operation finish(Channel channel) {
    Operation& operation = running_[channel].front();
    for (Wait wait(kSpinSeconds); !has_completed(operation.request, MPI_STATUS_IGNORE);
         wait.pause()) {
      read_notices();
      for (const Farewell& farewell : farewells_) {
        if (farewell.joined[channel] >= operation.number) continue;
        fail_job(rank_, fmt::format("rank {} has left the job, which cannot go on without it",
                                    farewell.rank));
      }
      if (wait.seconds() > timeout_ || !alarmed_.empty()) fail_stalled();
    }
    Operation finished = std::move(operation);
    running_[channel].pop_front();
    return finished;
  }

  [[noreturn]] void fail_stalled() {
    if (alarmed_.insert(rank_).second) tell_others(kAlarm);
    for (Wait wait; wait.seconds() < kAnswerSeconds; wait.pause()) read_notices();
    std::set<int> silent;
    for (int other = 0; other < size_; ++other) {
      if (!alarmed_.contains(other)) silent.insert(other);
    }
    for (const Farewell& farewell : farewells_) silent.erase(farewell.rank);
    const std::string cause =
        silent.empty() ? "an exchange between ranks has not ended"
                       : fmt::format("no answer from rank{} {}", silent.size() > 1 ? "s" : "",
                                     fmt::join(silent, ", "));
    stalled_ = fmt::format(
        "{} after {:g} s, so the job stops; if a rank can be busy for that long, raise "
        "LINNET_RANK_TIMEOUT",
        cause, timeout_);
    // Rank 0 may be the silent one, so the first rank that answered speaks for the job.
    if (rank_ == *alarmed_.begin()) throw Error(stalled_);
    throw SecondaryError(stalled_);
  }

  /// `joined_`, which it sends, never changes again.
  std::vector<MPI_Request> tell_others(Notice notice) {
    std::vector<MPI_Request> sends(size_, MPI_REQUEST_NULL);
    for (int other = 0; other < size_; ++other) {
      if (other == rank_) continue;
      check_mpi(MPI_Isend(joined_.data(), kChannels, MPI_INT64_T, other, notice,
                          notice_communicator_, &sends[other]));
    }
    return sends;
  }

  /// A farewell is each rank's last notice.
  void expect_notice() {
    if (std::ssize(farewells_) == size_ - 1) return;
    check_mpi(MPI_Irecv(incoming_.data(), kChannels, MPI_INT64_T, MPI_ANY_SOURCE, MPI_ANY_TAG,
                        notice_communicator_, &notice_request_));
  }

  void read_notices() {
    MPI_Status status;
    while (notice_request_ != MPI_REQUEST_NULL && has_completed(notice_request_, &status)) {
      if (status.MPI_TAG == kAlarm) {
        alarmed_.insert(status.MPI_SOURCE);
      } else {
        farewells_.push_back({status.MPI_SOURCE, incoming_});
      }
      expect_notice();
    }
  }

  double timeout_;
  int rank_ = 0;
  int size_ = 1;
  std::array<MPI_Comm, kChannels> communicators_ = {private_communicator(), private_communicator()};
  std::array<std::deque<Operation>, kChannels> running_;
  Counts joined_ = {};

  MPI_Comm notice_communicator_ = private_communicator();
  MPI_Request notice_request_ = MPI_REQUEST_NULL;
  Counts incoming_ = {};
  std::vector<Farewell> farewells_;
  std::set<int> alarmed_;  // The ranks that have sent an alarm.
  std::string stalled_;    // Why this rank gave up waiting, if it has.
};

MpiTransport* mpi_transport = nullptr;  // Until it has taken its leave.
pid_t mpi_process = 0;

/// Returns whether MPI can be finalised.
bool leave_ranks() noexcept {
  MpiTransport* const transport = std::exchange(mpi_transport, nullptr);
  // The launcher may kill this process as soon as another has left.
  std::fflush(nullptr);
  try {
    return transport == nullptr || transport->take_leave();
  } catch (const std::exception&) {
    return false;
  }
}

bool mpi_is(int (*query)(int*)) {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

void start_mpi() {
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  mpi_process = getpid();
  std::atexit([] {
    // A forked child inherits this handler. Exiting unfinalised tells the launcher of a failure.
    if (getpid() == mpi_process && !mpi_is(MPI_Finalized) && leave_ranks()) MPI_Finalize();
  });
}

/// For a program that calls MPI_Finalize itself, which begins by deleting such attributes.
void leave_ranks_on_finalize() {
  const auto on_delete = [](MPI_Comm, int, void*, void*) {
    leave_ranks();
    return MPI_SUCCESS;
  };
  int key = 0;
  check_mpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr));
  check_mpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
}

}  // namespace

Transport* connect_ranks() {
  const std::optional<int> launched = launched_ranks();
  if (!mpi_is(MPI_Initialized) || mpi_is(MPI_Finalized)) {
    if (launched == 1) return nullptr;
    if (mpi_is(MPI_Finalized)) fail("MPI: the program has already called MPI_Finalize");
    start_mpi();
  }
  int size = 0;
  check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size));
  if (size == 1 && launched > 1) {
    fail(
        "MPI: the launcher started {} processes, but this one cannot see the others; use the "
        "mpirun of the MPI that Linnet was built with, or srun --mpi=pmix",
        *launched);
  }
  if (size == 1) return nullptr;
  mpi_transport = new MpiTransport(rank_timeout());
  leave_ranks_on_finalize();
  return mpi_transport;
}

#endif

}  // namespace linnet::distributed
