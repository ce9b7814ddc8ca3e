# These use the shared library as a user's process does.
user_program = {'include_directories': private_headers, 'override_options': test_options, 'build_by_default': false}
lifetimes_work = static_library('lifetimes_work', 'work.cpp', dependencies: astern, pic: true,
  cpp_args: cpp.get_supported_arguments('-fno-gnu-unique'),
  kwargs: user_program)
with_work = user_program + {'link_with': lifetimes_work, 'dependencies': astern}

plug_ins = []
foreach factor : ['2', '3']
  plug_in = shared_module('plug_in_' + factor, 'plug_in.cpp', cpp_args: ['-DFACTOR=' + factor, cpp.get_supported_arguments('-fno-gnu-unique')], kwargs: with_work)
  sealed = shared_module('sealed_' + factor,
    objects: plug_in.extract_all_objects(recursive: false),
    link_args: '-Wl,--version-script,' + meson.current_source_dir() / 'entry_points.map',
    kwargs: with_work,
  )
  plug_ins += [plug_in, sealed]
endforeach

test('lifetimes', find_program('check'),
  args: [
    executable('endings', 'endings.cpp', kwargs: with_work),
    executable('forks', 'forks.cpp', 'sanitized_fork.cpp', kwargs: with_work),
    executable('host', 'host.cpp', dependencies: threads, kwargs: user_program),
    libastern,
    plug_ins,
  ],
  timeout: 600,
)
