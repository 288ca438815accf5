# The table of workloads: each file, and the NAME of each `NAME_workload` that it defines.
workload_files = {
  'throughput.c': ['throughput'],
  'roundtrip.c': ['roundtrip', 'wakeup'],
  'openloop.c': ['openloop'],
  'burst.c': ['burst'],
  'spawn.c': ['spawn'],
  'granularity.c': ['granularity'],
  'stall.c': ['stall'],
  'queue.c': ['queue'],
  'order.c': ['order'],
  'pingpong.c': ['pingpong'],
  'compress.c': ['compress'],
  'floor.c': ['floor'],
  'replay.c': ['replay'],
}

# The further files that a workload needs.
workload_parts = {
  'openloop': ['offering.c', 'schedule.c'],
  'replay': ['microseconds.c', 'offering.c', 'playback.c', 'schedule.c', 'sheet.c', 'trace.c'],
  'queue': ['queue_delay.c', 'queue_items.c', 'queue_loops.c', 'queue_report.c'],
  'order': ['order_log.c', 'order_replay.c', 'order_run.c'],
}
workload_deps = [zlib, bench_math, dependency('iconv')]

# Each adds to the three above, with paths from this folder.
subdir('forkjoin')
subdir('graphs')

workload_paths = []
workload_rows = []
foreach file, names : workload_files
  workload_paths += file
  foreach name : names
    workload_rows += 'ROW(@0@)'.format(name)
    foreach part : workload_parts.get(name, [])
      workload_paths += part in workload_paths ? [] : [part]
    endforeach
  endforeach
endforeach
workload_sources = files(workload_paths)

# Only the public headers are on their path, as for a plug-in.
bench_workloads = static_library(
  'workloads',
  workload_sources,
  dependencies: [lfx_dep, workload_deps],
  kwargs: bench_library,
)
