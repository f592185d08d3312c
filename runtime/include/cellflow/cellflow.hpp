// Includes all of cellflow's C++ API except <cellflow/workflow.hpp>. Nothing in cellflow::detail is part of the API.
#pragma once

#include <cellflow/graph.hpp>
#include <cellflow/memory_manager.hpp>
#include <cellflow/runtime.hpp>
#include <cellflow/state.hpp>
#include <cellflow/trace_reader.hpp>
#include <cellflow/tracer.hpp>
#include <cellflow/version.hpp>
