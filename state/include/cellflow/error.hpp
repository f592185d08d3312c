#pragma once

#include <stdexcept>

namespace cellflow {

// The base of every exception that cellflow throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A value is not of the type asked for, and does not convert to it without loss.
class TypeError : public Error {
 public:
  using Error::Error;
};

// A graph is malformed: a cycle, a duplicate name, or a Ref used where it is not visible.
class GraphError : public Error {
 public:
  using Error::Error;
};

// An input is missing, unknown, repeated or mistyped. No node has run.
class InputError : public Error {
 public:
  using Error::Error;
};

// A memory's schema, handler or update is at fault. Nothing was changed.
class MemoryError : public Error {
 public:
  using Error::Error;
};

// A durable run or a session cannot do what was asked. Nothing was run or changed.
class CheckpointError : public Error {
 public:
  using Error::Error;
};

// The database cannot be opened, read or written.
class TraceError : public Error {
 public:
  using Error::Error;
};

}  // namespace cellflow
