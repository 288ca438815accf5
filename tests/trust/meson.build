# A second build of the library, with pause points and invariants, and its system calls wrapped.
trust_args = library_args + ['-DLFX_PAUSE_POINTS', '-DLFX_CHECK_INVARIANTS']

trust_wraps = []
foreach function : [
  'aligned_alloc',
  'calloc',
  'free',
  'hwloc_set_thread_cpubind',
  'malloc',
  'posix_memalign',
  'pthread_create',
  'pthread_join',
  'realloc',
  'reallocarray',
  'strdup',
  'syscall',
]
  trust_wraps += '-Wl,--wrap=' + function
endforeach

# Under a sanitizer or an emulator the tests shrink, and cost says nothing about lfx.
full_speed = not sanitized and not meson.is_cross_build()

# The traced build also reports each basic block that it runs, for test_history.c to count.
# In the cramped one a few children fill a worker's stack of them, and its slots,
# and the gates open at the first chance.
trust_builds = {
  'lfx-trust': [],
  'lfx-cramped': ['-DLFX_HELD_CHILDREN=4', '-DLFX_FIRST_SLOTS=2', '-DLFX_CALLS_TO_OPEN_GATE=1'],
}
if full_speed
  trust_builds += {'lfx-traced': ['-fsanitize-coverage=trace-pc']}
endif

trust_deps = {}
foreach name, args : trust_builds
  built = static_library(
    name,
    library_sources,
    'faults.c',
    'points.c',
    'support.c',
    # No test may depend on how quickly its calls come.
    c_args: trust_args + args + '-DLFX_NS_TO_OPEN_GATE=0',
    include_directories: private_include,
    dependencies: library_deps,
    build_by_default: false,
  )
  trust_deps += {
    name: declare_dependency(
      compile_args: trust_args,
      include_directories: private_include,
      link_whole: built,
      link_args: trust_wraps,
      dependencies: library_deps,
    ),
  }
endforeach
trust_dep = trust_deps['lfx-trust']

soak_sources = files(
  'soak/main.c',
  'soak/plan.c',
  'soak/round.c',
  'soak/scope.c',
  'soak/scope_audit.c',
  'soak/tasks.c',
)
soak = executable('lfx-soak', soak_sources, dependencies: trust_dep)
cramped_soak = executable('lfx-soak-cramped', soak_sources, dependencies: trust_deps['lfx-cramped'])
test('soak', soak, args: ['--seed=1', '--minutes=0.07'], suite: 'trust', timeout: 300)
test(
  'cramped soak',
  cramped_soak,
  args: ['--seed=3', '--minutes=0.07'],
  suite: ['trust', 'long'],
  timeout: 300,
)
test(
  'soak of leases',
  cramped_soak,
  args: ['--seed=5', '--minutes=0.07', '--queue=default'],
  suite: ['trust', 'long'],
  timeout: 300,
)

trust_directed = static_library(
  'trust-directed',
  'directed.c',
  include_directories: private_include,
  dependencies: cmocka,
)
trust_names = [
  'backoff',
  'blocked',
  'boxes',
  'deque',
  'faults',
  'foreign',
  'frozen',
  'gates',
  'group_races',
  'history',
  'invariants',
  'leased',
  'lifecycle',
  'memory',
  'pacing',
  'parking',
  'permits',
  'pitfalls',
  'read_sections',
  'stranding',
]
# Neither a sanitizer nor an emulator lets the child of a threaded process start threads.
if full_speed
  trust_names += 'fork'
endif

trust_tests = {}
foreach name : trust_names
  tested = name == 'history' and full_speed ? trust_deps['lfx-traced'] : trust_dep
  program = executable(
    'test_trust_' + name,
    'test_@0@.c'.format(name),
    name == 'gates' ? files('../../examples/leased_queue.c') : [],
    c_args: '-DFULL_SPEED=@0@'.format(full_speed.to_int()),
    link_with: trust_directed,
    dependencies: [tested, cmocka],
  )
  trust_tests += {name: program}
  test(name, program, suite: name == 'pitfalls' ? ['trust', 'long'] : 'trust', timeout: 300)
endforeach

test(
  'unload',
  executable(
    'test_trust_unload',
    'test_unload.c',
    include_directories: public_include,
    dependencies: [cmocka, threads, dependency('dl')],
  ),
  args: liblfx.get_shared_lib(),
  suite: 'trust',
  timeout: 60,
)

without_rseq = {'GLIBC_TUNABLES': 'glibc.pthread.rseq=0'}
test(
  'leased without rseq',
  trust_tests['leased'],
  args: '--no-leases',
  env: without_rseq,
  suite: 'trust',
  timeout: 300,
)
test(
  'soak without rseq',
  soak,
  args: ['--seed=4', '--minutes=0.02', '--queue=default'],
  env: without_rseq,
  suite: ['trust', 'long'],
  timeout: 300,
)

if not meson.is_cross_build()
  without_membarrier = executable('without-membarrier', 'without_membarrier.c')
  foreach name, command : {
    'leased': [trust_tests['leased'], '--no-leases'],
    'lifecycle': [trust_tests['lifecycle']],
    'soak': [soak, '--seed=2', '--minutes=0.02'],
  }
    test(name + ' without membarrier', without_membarrier, args: command, suite: 'trust', timeout: 300)
  endforeach
endif
