// usage: host PATH FIRST SECOND [LIBRARY]
// Opens two builds of a plug-in in turn, at one path. The host has astern's library itself only if that is given.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

namespace {

void* open(const char* path, int scope = RTLD_LOCAL) {
  void* library = dlopen(path, RTLD_NOW | scope);
  if (library != nullptr) return library;
  std::printf("%s\n", dlerror());
  std::exit(1);
}

void call(void* library, const char* name) { reinterpret_cast<void (*)()>(dlsym(library, name))(); }

}  // namespace

int main(int argc, char** argv) {
  const char *path = argv[1], *first = argv[2], *second = argv[3];
  if (argc > 4) open(argv[4], RTLD_GLOBAL);
  // On a thread, whose state is then destroyed after the plug-ins have gone.
  std::thread([&] {
    for (const char* build : {first, second, first}) {
      std::filesystem::remove(path);
      std::filesystem::copy_file(build, path);
      void* plug_in = open(path);
      call(plug_in, "run");
      dlclose(plug_in);
    }
  }).join();

  void *one = open(first), *other = open(second);
  for (void* plug_in : {one, other}) call(plug_in, "run");
  call(one, "start_compiling");
  dlclose(one);
  call(other, "run");
}
