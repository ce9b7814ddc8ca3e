# Meson knows only the versioned names of llvm-config that were out when it was released, so look for it here.
llvm_config_names = ['llvm-config']
foreach version : range(19, 31)
  llvm_config_names += 'llvm-config-@0@'.format(version)
endforeach
has_llvm = false
foreach name : llvm_config_names
  llvm_config = find_program(name, required: false)
  has_llvm = llvm_config.found() and llvm_config.version().version_compare('>=19')
  if has_llvm
    break
  endif
endforeach
if not has_llvm
  error('LLVM 19 or later is needed, and no llvm-config for it is on the PATH. On Debian, install llvm-19-dev.')
endif
llvm = declare_dependency(
  compile_args: ['-isystem', run_command(llvm_config, '--includedir', check: true).stdout().strip()],
  link_args: run_command(llvm_config, '--link-shared', '--ldflags', '--libs', check: true).stdout().split(),
)

generator_sources = files('generator.cpp', 'translation.cpp')

# libastern holds this hash, so its build ID changes with the generator, and the kernels of another are never taken.
generator_hash = run_command('sh', '-c', 'cat "$@" | sha256sum', 'sh',
  generator_sources, files('generator.h', '../cpu/listing.h'),
  check: true,
).stdout().substring(0, 16)
