#include "replay/cpu/monitor.hpp"

namespace streamproof::replay::cpu {

Monitor::~Monitor() {
  {
    const Lock held = lock();
    stopping_ = true;
    for (Waiter* waiter : waiters_) waiter->woken.notify_one();
  }
  for (std::thread& thread : threads_) thread.join();
}

void Monitor::spawn(Waiter& waiter, std::function<void(Lock&)> body) {
  waiters_.push_back(&waiter);
  threads_.emplace_back([this, body = std::move(body)] {
    Lock held = lock();
    try {
      if (!stopping_) body(held);
    } catch (const Aborted&) {
      return;
    } catch (...) {
      if (!held) held.lock();
      failure_ = std::current_exception();
    }
    retire();
  });
  ++running_;
}

void Monitor::await(Lock& lock, Waiter& waiter, std::function<bool()> condition) {
  if (condition()) return;
  waiter.awaited = std::move(condition);
  retire();
  waiter.woken.wait(lock, [&] { return !waiter.awaited || stopping_; });
  if (!stopping_) return;
  waiter.awaited = nullptr;
  throw Aborted{};
}

void Monitor::poke(Waiter& waiter) {
  if (!waiter.awaited || !waiter.awaited()) return;
  waiter.awaited = nullptr;
  ++running_;
  waiter.woken.notify_one();
}

void Monitor::await_standstill(Lock& lock) {
  still_.wait(lock, [&] { return running_ == 0; });
  if (failure_) std::rethrow_exception(failure_);
}

void Monitor::retire() {
  if (--running_ == 0) still_.notify_one();
}

}  // namespace streamproof::replay::cpu
