#include <iostream>

#include <streamproof.hpp>

int main(int argc, char** argv) {
  namespace api = streamproof::api;
  for (const auto& input : api::load({argv + 1, argv + argc}))
    for (const auto& found : api::check(input).diagnostics)
      std::cout << found.places[0].site.line << ": " << found.message << "\n";
}
