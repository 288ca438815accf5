spsc = 'LFX_QUEUE_SINGLE_PRODUCER|LFX_QUEUE_SINGLE_CONSUMER'

# Plug-in name: source, and what it declares.
faulty_queues = {
  'fifo': ['faulty_locked.c', '-DUNBOUNDED'],
  'priority': ['faulty_locked.c', '-DORDER=LFX_ORDER_PRIORITY'],
  'delay': ['faulty_locked.c', '-DORDER=LFX_ORDER_DELAY'],
  'relaxed': ['faulty_locked.c', '-DORDER=LFX_ORDER_RELAXED'],
  'relaxed_priority': ['faulty_locked.c', '-DORDER=LFX_ORDER_RELAXED_PRIORITY'],
  'bulk': ['faulty_locked.c', '-DBULK'],
  'excused': ['faulty_locked.c', '-DEXCUSED'],
  'lock_free_claim': ['faulty_locked.c', '-DPROGRESS=LFX_LOCK_FREE'],
  'wait_free_claim': ['faulty_locked.c', '-DPROGRESS=LFX_WAIT_FREE'],
  'aba': ['faulty_aba.c'],
  'hazard': ['faulty_hazard.c'],
  'lanes': ['faulty_lanes.c'],
  'handoff': ['faulty_handoff.c'],
  'wrapper': ['faulty_wrapper.c'],
  'spsc': ['faulty_spsc.c', '-DFLAGS=(LFX_QUEUE_ROUNDS_UP|@0@)'.format(spsc)],
  'exact_claim': ['faulty_spsc.c', '-DFLAGS=(@0@)'.format(spsc)],
  'mpsc_claim': ['faulty_spsc.c', '-DFLAGS=(LFX_QUEUE_ROUNDS_UP|LFX_QUEUE_SINGLE_CONSUMER)'],
  'mpsc': ['faulty_limited.c', '-DFLAGS=LFX_QUEUE_SINGLE_CONSUMER'],
  'spmc': ['faulty_limited.c', '-DFLAGS=LFX_QUEUE_SINGLE_PRODUCER'],
  'one_thread': ['faulty_limited.c', '-DMAX_THREADS=1'],
  'two_threads': ['faulty_limited.c', '-DMAX_THREADS=2'],
  'many_threads': ['faulty_limited.c', '-DMAX_THREADS=100'],
  'sharded': ['faulty_sharded.c'],
  'may_starve': ['faulty_sharded.c', '-DFLAGS=LFX_QUEUE_MAY_STARVE'],
}

faulty_plugins = []
foreach name, recipe : faulty_queues
  faulty_plugins += shared_module(
    name,
    recipe[0],
    name_prefix: '',
    c_args: recipe.get(1, []),
    dependencies: lfx_dep,
  )
endforeach

check_tests = ['command', 'faults']
if not sanitized
  check_tests += 'progress' # a sanitizer's runtime takes locks of its own inside every call
endif

if meson.is_cross_build()
  check_tests = [] # they start lfx-check themselves, without the emulator
endif

foreach name : check_tests
  test(
    'check-' + name,
    executable(
      'test_' + name,
      files('checker.c', 'test_' + name + '.c'),
      dependencies: [lfx_dep, cmocka, jansson],
    ),
    depends: [lfx_check, faulty_plugins, leased_example],
    env: {'LFX_CHECK': lfx_check.full_path()},
    workdir: meson.current_build_dir(),
    suite: name == 'faults' ? ['check', 'long'] : 'check',
    timeout: 600,
  )
endforeach

test(
  'check-linearize',
  executable(
    'test_linearize',
    files('test_linearize.c'),
    history_judge_sources,
    include_directories: [public_include, include_directories('../../check')],
    dependencies: cmocka,
  ),
  suite: 'check',
  timeout: 120,
)
