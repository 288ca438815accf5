# Plug-ins are built as a user would build them: from the public headers, without linking lfx.
as_plugin = {'name_prefix': '', 'include_directories': public_include}

example_plugins = [shared_module('my_queue', '../../examples/my_queue.c', kwargs: as_plugin)]
leased_example = shared_module('leased_queue', '../../examples/leased_queue.c', kwargs: as_plugin)
if add_languages('cpp', required: false, native: false)
  example_plugins += shared_module('my_queue_cpp', '../../examples/my_queue.cpp', kwargs: as_plugin)
  test(
    'wrap',
    executable(
      'test_queue_wrap',
      'test_wrap.cpp',
      dependencies: [lfx_dep, cmocka],
      override_options: ['optimization=0'], # quicker to compile
    ),
    suite: 'queues',
    timeout: 60,
  )
endif

bad_plugins = []
foreach fault : ['no_symbol', 'other_version', 'unresolved']
  bad_plugins += shared_module(
    fault,
    'bad_plugin.c',
    c_args: '-D' + fault.to_upper(),
    kwargs: as_plugin,
  )
endforeach

queue_test_support = static_library('queue_support', 'support.c', dependencies: [lfx_dep, cmocka])

queue_tests = {
  'catalog': {'depends': example_plugins + bad_plugins},
  'channel': {},
  'layers': {},
  'sequential': {
    'args': example_plugins,
    'c_args': '-DSANITIZED=@0@'.format(sanitized.to_int()),
  },
  'concurrent': {'args': example_plugins},
  'orders': {},
  'steal': {},
  'lock': {
    'sources': files('../../src/sync/backoff.c', '../../src/sync/futex.c', '../../src/sync/lock.c'),
  },
  'rcu_grace': {
    'c_args': library_args + '-DLFX_PAUSE_POINTS',
    'dependencies': library_deps,
    'sources': files(
      '../../src/sync/op_counts.c',
      '../../queues/rcu.c',
      '../../src/sync/futex.c',
      '../../src/sync/rcu.c',
    ),
  },
}
if ck.found()
  queue_tests += {
    'ck_fences': {'dependencies': library_deps, 'sources': files('../../queues/ck_backoff.c')},
  }
endif
# The sanitizers cannot follow swapcontext.
if not sanitized
  queue_tests += {
    'interleavings': {
      'c_args': library_args + '-DLFX_PAUSE_POINTS',
      'sources': files(
        '../../queues/deque.c',
        '../../queues/lcrq.c',
        '../../queues/lprq.c',
        '../../queues/multiqueue.c',
        '../../src/sync/op_counts.c',
        '../../queues/scq.c',
        '../../queues/segmented.c',
        '../../queues/segments.c',
        '../../queues/steal.c',
        '../../src/sync/backoff.c',
        '../../src/sync/futex.c',
        '../../src/sync/hazard.c',
        '../../src/sync/lock.c',
        '../../src/sync/permit.c',
        '../../src/sync/sequence.c',
      ),
    },
    'wcq': {
      'c_args': [
        library_args,
        ['-DLFX_PAUSE_POINTS', '-DLFX_CHECK_INVARIANTS', '-include', 'atomic_steps.h'],
      ],
      'sources': files(
        'simulation.c',
        '../../queues/wcq.c',
        '../../queues/wcq_slow.c',
        '../../src/sync/op_counts.c',
      ),
    },
  }
endif

foreach name, extra : queue_tests
  program = executable(
    'test_queue_' + name,
    'test_@0@.c'.format(name),
    extra.get('sources', []),
    c_args: extra.get('c_args', []),
    include_directories: [private_include, include_directories('../../queues')],
    link_with: queue_test_support,
    dependencies: [lfx_dep, cmocka] + extra.get('dependencies', []),
  )
  test(
    name,
    program,
    args: extra.get('args', []),
    depends: extra.get('depends', []),
    workdir: meson.current_build_dir(),
    suite: name == 'interleavings' ? ['queues', 'long'] : 'queues',
    timeout: 300,
  )
endforeach
