harness_dep = declare_dependency(
  link_whole: static_library(
    'harness',
    'harness.c',
    search_sources,
    include_directories: public_include,
    dependencies: [machine_dep.partial_dependency(includes: true), cmocka],
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: public_include,
  dependencies: [machine_dep, cmocka],
)

# test_NAME.c runs the programs in these sources, which are compiled for the machine.
machine_tests = {
  'checkpoints': files('checkpoints.c'),
  'findings': files('findings.c'),
  'hooks': files('hooks.c'),
  'standins': files('standins.c'),
  'standins_cxx': files('standins_cxx.cpp'),
}

foreach name, sources : machine_tests
  slow = name == 'standins_cxx' # to compile
  programs = shared_module(
    name + '_programs',
    sources,
    c_args: instrument_args + '-mcx16',
    cpp_args: instrument_args,
    link_args: instrument_link_args + '-latomic',
    build_by_default: not slow,
    override_options: ['b_lto=false'],
  )
  test(
    'machine-' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      dependencies: harness_dep,
      gnu_symbol_visibility: 'hidden',
      pie: true,
      override_options: ['optimization=0'],
      build_by_default: not slow,
    ),
    depends: programs,
    env: {'PROGRAMS': programs.full_path()},
    suite: slow ? 'explore-long' : 'machine',
    timeout: 120,
  )
endforeach

test(
  'machine-search',
  executable(
    'test_search',
    'test_search.c',
    '../../check/explore/shrink.c',
    '../../check/explore/token.c',
    '../../check/explore/witness.c',
    dependencies: harness_dep,
    override_options: ['optimization=0'],
    build_by_default: false,
  ),
  suite: 'explore-long',
  timeout: 120,
)

subdir('litmus')
subdir('timed')
