foreach name : ['harness', 'histogram', 'meter', 'queue_items', 'order_replay', 'schedule', 'trace']
  test(
    name,
    executable('test_' + name, 'test_@0@.c'.format(name), link_with: bench_workloads, dependencies: [harness_dep, cmocka]),
    suite: 'bench',
    timeout: 60,
  )
endforeach

bench_test_modules = [
  shared_module('faulty', 'faulty_queue.c', name_prefix: '', dependencies: lfx_dep),
  shared_module('known_queue', 'known_queue.c', name_prefix: '', dependencies: lfx_dep),
  shared_module('narrow_queue', 'known_queue.c', c_args: '-DNARROW', name_prefix: '', dependencies: lfx_dep),
  shared_module('fake_counts', 'fake_counts.c', name_prefix: ''),
  shared_module('refused_counters', 'refused_counters.c', name_prefix: ''),
  shared_module('odd_clock', 'odd_clock.c', name_prefix: ''),
  shared_module('unruly_queue', 'faulty_queue.c', 'unruly.cpp', name_prefix: '', dependencies: lfx_dep),
  shared_module(
    'unruly_relaxed',
    '../check/faulty_locked.c',
    'unruly.cpp',
    c_args: '-DORDER=LFX_ORDER_RELAXED',
    name_prefix: '',
    dependencies: lfx_dep,
  ),
  shared_module('planted', 'planted.c', name_prefix: '', dependencies: [lfx_dep, dependency('dl')]),
  shared_module('slowed', '../pairing/slowed.c', name_prefix: '', dependencies: lfx_dep),
]

# Built as a user would build them: from the public headers, and linked to nothing of ours.
plugin_sources = {
  'my_workload': '../../examples/my_workload.c',
  'my_executor': '../../examples/my_executor.c',
  'backlog_workload': 'backlog_workload.c',
  'odd_workload': 'odd_workload.c',
  'odd_executor': 'odd_executor.c',
  'unsound_workload': 'unsound_workload.c',
  'unruly_workload': ['../../examples/my_workload.c', 'unruly.cpp'],
  'unruly_executor': ['../../examples/my_executor.c', 'unruly.cpp'],
}
foreach name, source : plugin_sources
  bench_test_modules += shared_module(name, source, kwargs: as_plugin)
endforeach
foreach name, order : {'known_by_age': 'RELAXED', 'known_by_key': 'RELAXED_PRIORITY'}
  bench_test_modules += shared_module(name, 'known_relaxation.c', c_args: '-DORDER=LFX_ORDER_' + order, kwargs: as_plugin)
endforeach
foreach file, names : workload_files
  foreach name : names
    paths = []
    foreach part : [file] + workload_parts.get(name, [])
      paths += '../../bench/workloads' / part
    endforeach
    bench_test_modules += shared_module(
      'built_in_' + name,
      paths,
      c_args: '-D@0@_workload=lfx_workload_plugin'.format(name),
      dependencies: workload_deps,
      kwargs: as_plugin,
    )
  endforeach
endforeach
bench_test_modules += shared_module(
  'built_in_mutex',
  '../../bench/peers/mutex.c',
  c_args: '-Dmutex_executor=lfx_executor_plugin',
  kwargs: as_plugin,
)
bench_test_modules += executable(
  'arithmetic',
  'arithmetic.c',
  include_directories: [public_include, harness_include],
)

bench_suites = ['command', 'faults', 'order', 'output', 'plugins', 'queue', 'terms', 'timeline', 'traces', 'turns', 'validity', 'workloads']
if lfx_python != '' and not meson.is_cross_build()
  foreach name : bench_suites + (jdk.found() ? ['jdk'] : [])
    test(
      name,
      find_program(lfx_python),
      args: ['-B', '-m', 'pytest', '-q', '-p', 'no:cacheprovider', files('test_@0@.py'.format(name))],
      env: {'LFX_BUILD': meson.project_build_root(), 'JAVA_HOME': java_home},
      depends: [lfx_bench, lfx_check, bench_test_modules],
      suite: name == 'jdk' ? 'jdk' : 'bench',
      timeout: 300,
    )
  endforeach
endif
