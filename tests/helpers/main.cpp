// Catch2 3 brings its own main.
#ifndef STREAMPROOF_CATCH2_V3
#define CATCH_CONFIG_MAIN
#include "tests/helpers/catch.hpp"
#endif
