pool_test_deps = [lfx_dep, cmocka, dependency('liburcu-bp'), dependency('dl'), cc.find_library('m')]
pool_test_support = static_library('pool-test-support', 'support.c', 'group_support.c', dependencies: pool_test_deps)

pool_tests = [
  'blocking',
  'bulk',
  'config',
  'fate',
  'fork_join',
  'futures',
  'group_bounds',
  'groups',
  'invoke',
  'keyed',
  'lifecycle',
  'own_queue',
  'placement',
  'policies',
  'stats',
  'timeline',
  'traits',
  'wait_options',
  'workers',
]
if not sanitized
  pool_tests += 'hot_path' # it replaces malloc, as the sanitizers do
endif

foreach name : pool_tests
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    c_args: sanitized ? ['-DSANITIZED'] : [],
    link_with: pool_test_support,
    export_dynamic: true, # some stand in for functions of the C library
    dependencies: pool_test_deps,
  )
  # A failed test leaves workers that use its stack, so the next test must not begin.
  test('pool-' + name, program, env: {'CMOCKA_TEST_ABORT': '1'}, suite: 'pool', timeout: 180)
endforeach

quick_clock = executable(
  'test_quick_clock',
  'test_quick_clock.c',
  '../../src/timeline/quick_clock.c',
  include_directories: include_directories('../../src'),
  dependencies: pool_test_deps,
)
test('pool-quick_clock', quick_clock, suite: 'pool', timeout: 60)

if add_languages('cpp', required: false, native: false)
  foreach name : ['cplusplus', 'exceptions']
    program = executable(
      'test_' + name,
      'test_' + name + '.cpp',
      cpp_args: '-Wpedantic',
      dependencies: lfx_dep,
    )
    test('pool-' + name, program, suite: 'pool', timeout: 60)
  endforeach
endif
