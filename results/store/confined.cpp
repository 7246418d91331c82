#include "results/store/confined.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <system_error>

#include "core/error.hpp"
#include "core/units.hpp"

namespace ringside::store {
namespace {

constexpr int most_busy_s = 3;  ///< Of processor time, between two blocks.
constexpr std::uint64_t most_memory_bytes = GiB;

struct BlockHeader {
  std::uint64_t bytes = 0;
  std::uint64_t is_failure = 0;
};

void send_bytes(int pipe, const void* source, std::size_t bytes) {
  for (const char* next = static_cast<const char*>(source); bytes > 0;) {
    const ssize_t sent = write(pipe, next, bytes);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) _exit(1);
    next += sent;
    bytes -= static_cast<std::size_t>(sent);
  }
}

void send(int pipe, std::string_view block, bool is_failure) {
  const BlockHeader header{block.size(), is_failure ? 1U : 0U};
  send_bytes(pipe, &header, sizeof header);
  send_bytes(pipe, block.data(), block.size());
}

void restart_deadline() {
  const itimerval deadline{.it_value = {.tv_sec = most_busy_s}};
  setitimer(ITIMER_PROF, &deadline, nullptr);
}

void confine() {
  // Others' handlers would print a backtrace, or let a loop go on.
  for (const int signal : {SIGPROF, SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) std::signal(signal, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);

  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (std::uint64_t pages = 0; std::ifstream("/proc/self/statm") >> pages) {
    const rlim_t bytes = pages * sysconf(_SC_PAGESIZE) + most_memory_bytes;
    const rlimit memory{bytes, bytes};
    setrlimit(RLIMIT_AS, &memory);
  }
  restart_deadline();
}

[[noreturn]] void serve(int pipe, const std::function<void(const SendBlock&)>& read) {
  try {
    confine();
    read([pipe](std::string_view block) {
      send(pipe, block, false);
      restart_deadline();
    });
  } catch (const std::bad_alloc&) {
    send(pipe, "it asks for too much memory", true);
  } catch (const std::exception& error) {
    send(pipe, error.what(), true);
  }
  _exit(0);
}

[[noreturn]] void cannot_start(int error) {
  throw SetupError("cannot start a process to read the file: " +
                   std::generic_category().message(error));
}

}  // namespace

ConfinedReader::ConfinedReader(const std::function<void(const SendBlock&)>& read) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start(errno);
  pipe_ = ends[0];
  fcntl(pipe_, F_SETPIPE_SZ, MiB);  // Fewer switches between the two, if it is allowed.
  child_ = fork();
  if (child_ == 0) {
    close(pipe_);
    serve(ends[1], read);
  }
  const int error = errno;
  close(ends[1]);
  if (child_ < 0) {
    close(pipe_);
    cannot_start(error);
  }
}

ConfinedReader::~ConfinedReader() {
  close(pipe_);
  kill(child_, SIGKILL);  // A later reader's child may hold the pipe open.
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::string_view ConfinedReader::receive() {
  BlockHeader header;
  receive_bytes(&header, sizeof header);
  if (header.bytes > most_memory_bytes) throw Unreadable("it is damaged");
  block_.resize(header.bytes);
  receive_bytes(block_.data(), block_.size());
  if (header.is_failure != 0) throw Unreadable(block_);
  return block_;
}

void ConfinedReader::receive_bytes(void* target, std::size_t bytes) const {
  for (char* next = static_cast<char*>(target); bytes > 0;) {
    const ssize_t received = read(pipe_, next, bytes);
    if (received < 0 && errno == EINTR) continue;
    if (received <= 0) throw Unreadable("it is damaged (HDF5 crashed or stalled on it)");
    next += received;
    bytes -= static_cast<std::size_t>(received);
  }
}

}  // namespace ringside::store
