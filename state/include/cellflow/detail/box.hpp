#pragma once

#include <atomic>
#include <cellflow/detail/atomic.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>

namespace cellflow {
class Value;
}

namespace cellflow::detail {

class JsonWriter;

// Describes a C++ type to the non-template code in the library.
struct Type {
  const std::type_info* info;
  Value (*encode)(const void* object);                  // null without a Codec
  void (*print)(const void* object, JsonWriter& json);  // null without a Codec
  bool structural;                                      // whether it consists only of standard containers and scalars
};

// The type's name as a programmer would write it.
std::string type_name(const std::type_info& info);

// The shared part of a Value: a reference count and an immutable object.
//
// Threads:  retain() and release() from any thread that holds a reference.
// Progress: wait-free, apart from the destructor that the last release() runs.
class Box {
 public:
  Box(const Box&) = delete;
  Box& operator=(const Box&) = delete;

  const Type* type() const noexcept { return type_; }
  const void* object() const noexcept { return object_; }

  // Whether the object is stored in this box, rather than in something that the box keeps alive.
  bool owns_object() const noexcept { return owns_object_; }

  // Relaxed: the caller already holds a reference, so there is nothing to publish.
  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }

  // This is defined out of line, so that the inlined part of ~Value() is only a comparison and a rare call.
  void release() noexcept;

  // Acquire: pairs with release(), so the reads of every former holder precede what the sole holder does next.
  bool unique() const noexcept { return references_.load(std::memory_order_acquire) == 1; }

  // The cached digest is zero until a thread has hashed the object. Relaxed, in both accesses: every thread would store
  // the same number, and nothing else is published.
  std::uint64_t known_digest() const noexcept { return digest_.load(std::memory_order_relaxed); }
  void remember_digest(std::uint64_t digest) const noexcept { digest_.store(digest, std::memory_order_relaxed); }

 protected:
  explicit Box(bool owns_object) noexcept : owns_object_(owns_object) {}
  virtual ~Box() = default;

  void point_at(const Type* type, const void* object) noexcept {
    type_ = type;
    object_ = object;
    remember_digest(0);
  }

 private:
  Atomic<std::size_t> references_{1};
  const Type* type_ = nullptr;
  const void* object_ = nullptr;
  mutable std::atomic<std::uint64_t> digest_{0};
  bool owns_object_;
};

// A box that stores the object inside itself.
template <class T>
class OwningBox final : public Box {
 public:
  template <class From>
  OwningBox(const Type* type, From&& from) : Box(true), stored_(std::forward<From>(from)) {
    point_at(type, std::addressof(stored_));
  }

 private:
  T stored_;
};

// A box that points into something that `Owner` keeps alive: a user's shared_ptr, or the list that holds an item.
template <class Owner>
class AliasBox final : public Box {
 public:
  explicit AliasBox(Owner owner) noexcept : Box(false), owner_(std::move(owner)) {}

  using Box::point_at;

 private:
  Owner owner_;
};

}  // namespace cellflow::detail
