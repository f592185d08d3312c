#pragma once

namespace cellflow {

// Specialise this to have a type traced, checkpointed and accepted as plain data, before the type is first used:
//
//   template <>
//   struct cellflow::Codec<Point> {
//     static Value encode(const Point& p) { return Map{{"x", p.x}, {"y", p.y}}; }
//     static Point decode(const Value& v) { return {v.at("x").as<double>(), v.at("y").as<double>()}; }
//   };
//
// Tracing needs only encode(). Both are called concurrently, and decode() must undo encode().
template <class T>
struct Codec {};

}  // namespace cellflow
