// The version of these headers. The build reads the version from this file.
#pragma once

#define CELLFLOW_VERSION "0.2.0"
#define CELLFLOW_VERSION_MAJOR 0
#define CELLFLOW_VERSION_MINOR 2
#define CELLFLOW_VERSION_PATCH 0
