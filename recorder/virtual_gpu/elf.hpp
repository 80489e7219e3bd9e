// Reads what a shared library imports, and makes libraries that provide it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace streamproof::virtual_gpu {

struct Imports {
  std::vector<std::string> libraries;
  std::vector<std::string> symbols;
};

// Empty for a file that is no 64-bit library.
Imports read_imports(const char* path);

// Loads a library from memory that has no code. It answers to `soname`, if that is not empty, and
// has this library's symbols and the given ones. Gives the loader's error, or null.
const char* load_alias_library(const std::string& soname,
                               const std::map<std::string, void*>& symbols);

}  // namespace streamproof::virtual_gpu
