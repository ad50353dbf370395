#ifndef HELPER_ERRORS_H_
#define HELPER_ERRORS_H_

#include <stdio.h>
#include <stdlib.h>
#include <string>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/time.h>
#endif

template <typename Status>
void report(Status status, const char* call, const char* file, int line) {
  if (status) {
    fprintf(stderr, "%s:%d: %s gave %d\n", file, line, call, static_cast<int>(status));
    exit(EXIT_FAILURE);
  }
}
#define checkCuda(call) report((call), #call, __FILE__, __LINE__)

class Timer {
 public:
  Timer() : label_("unnamed"), ticks_(0) {}
  virtual ~Timer() {}
  virtual float seconds() const;

 private:
  std::string label_;
  long ticks_;
};

inline float Timer::seconds() const { return ticks_ * 1e-6f; }

#endif
