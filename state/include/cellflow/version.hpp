// The release that these headers are of. The build reads it from here.
#pragma once

#define CELLFLOW_VERSION "0.1.0"
#define CELLFLOW_VERSION_MAJOR 0
#define CELLFLOW_VERSION_MINOR 1
#define CELLFLOW_VERSION_PATCH 0
