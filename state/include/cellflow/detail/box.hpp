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

// What the compiled core knows of a C++ type.
struct Type {
  const std::type_info* info;
  Value (*encode)(const void* object);                  // null without a Codec
  void (*print)(const void* object, JsonWriter& json);  // null without a Codec
  bool structural;                                      // made of standard containers and scalars alone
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

  // Out of line, so that destroying a Value stays a compare and a rare call.
  void release() noexcept;

  // Acquire: pairs with release(), so the reads of every former holder precede what the sole holder does next.
  bool unique() const noexcept { return references_.load(std::memory_order_acquire) == 1; }

  // Zero until someone has hashed the object. Relaxed, both: every thread would store the same number.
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

// Points into something that `Owner` keeps alive: a user's shared_ptr, or the list that holds an item.
template <class Owner>
class AliasBox final : public Box {
 public:
  explicit AliasBox(Owner owner) noexcept : Box(false), owner_(std::move(owner)) {}

  using Box::point_at;

 private:
  Owner owner_;
};

}  // namespace cellflow::detail
