harness_include = include_directories('..', '../..')
harness_deps = [lfx_dep, jansson, hwloc, bench_math, dependency('dl')]

harness_sources = files(
  '../../toolkit/text.c',
  'attaching.c',
  'call_times.c',
  'cell.c',
  'condition.c',
  'declaration.c',
  'events.c',
  'figures.c',
  'fit.c',
  'footprint.c',
  'histogram.c',
  'kinds.c',
  'layout.c',
  'ledger.c',
  'loops.c',
  'meter.c',
  'outcome.c',
  'params.c',
  'record.c',
  'resident.c',
  'runs.c',
  'sense.c',
  'slicing.c',
  'split.c',
  'standard.c',
  'support.c',
  'threads.c',
  'throttle.c',
  'trial.c',
  'turns.c',
  'window.c',
  'work.c',
)
# What asks the real machine. A simulation has other answers.
host_sources = files('counters.c', 'mappings.c', 'pages.c', 'watch.c')

# Linked whole, since a plug-in may call what no built-in workload does.
harness_dep = declare_dependency(
  link_whole: static_library(
    'harness',
    harness_sources,
    host_sources,
    include_directories: harness_include,
    dependencies: harness_deps,
    kwargs: bench_library,
  ),
  include_directories: harness_include,
  dependencies: harness_deps,
)
