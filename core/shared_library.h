#pragma once

#include <initializer_list>
#include <string>

namespace astern {

/// A library that is loaded when it is first needed, and never unloaded.
class SharedLibrary {
 public:
  /// Loads the first of `files` that it can. If there is none, it throws an `Error` that says `title` is missing, why,
  /// and then the `advice`.
  SharedLibrary(const char* title, std::initializer_list<std::string> files, const char* advice = "");

  /// Throws an `Error` if there is no such symbol.
  void* find(const char* symbol) const;

 private:
  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace astern

#define ASTERN_QUOTE(text) #text
/// The name of a function, after any macro has renamed it.
#define ASTERN_NAME_OF(function) ASTERN_QUOTE(function)

/// Declares a member that points to the function of that name in the member `library`. Some headers rename functions
/// by macros, which apply to the member, the symbol and the calls alike.
#define ASTERN_IMPORT(function) \
  decltype(&::function) const function = reinterpret_cast<decltype(&::function)>(library.find(ASTERN_QUOTE(function)))
