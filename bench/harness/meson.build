harness_include = include_directories('..', '../..')
harness_deps = [lfx_dep, jansson, hwloc, bench_math, dependency('dl')]

# Linked whole, since a plug-in may call what no built-in workload does.
harness_dep = declare_dependency(
  link_whole: static_library(
    'harness',
    '../../toolkit/text.c',
    'attaching.c',
    'cell.c',
    'declaration.c',
    'figures.c',
    'histogram.c',
    'layout.c',
    'ledger.c',
    'loops.c',
    'meter.c',
    'outcome.c',
    'pages.c',
    'params.c',
    'record.c',
    'sense.c',
    'slicing.c',
    'standard.c',
    'support.c',
    'threads.c',
    'throttle.c',
    'trial.c',
    'turns.c',
    'watch.c',
    'window.c',
    'work.c',
    include_directories: harness_include,
    dependencies: harness_deps,
    kwargs: bench_library,
  ),
  include_directories: harness_include,
  dependencies: harness_deps,
)
