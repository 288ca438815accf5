# The harness, the workloads and those peers whose code is all in sight, as the machine runs them.
simulated_bench = {
  'c_args': simulate_args + ['-fno-plt'],
  'cpp_args': simulate_args + ['-fno-plt'],
  'include_directories': [public_include, harness_include],
}

# The other peers are left as outlines, with no code.
simulated_peers = []
foreach file, row : peer_files
  is_in_sight = file in ['lfx.c', 'mutex.c', 'faa.c', 'moodycamel.cpp'] and row[0].found()
  simulated_peers += static_library(
    'simulated_' + file.underscorify(),
    '../peers' / file,
    dependencies: declare_dependency(compile_args: '-DHAVE_LIBRARY=@0@'.format(is_in_sight.to_int())),
    override_options: ['b_lto=false'],
    kwargs: simulated_bench,
  )
endforeach

libbench_simulated = shared_library(
  'lfx-bench-simulated',
  harness_sources,
  workload_sources,
  'host.c',
  link_whole: simulated_peers,
  link_with: machine_libraries['simulated'],
  dependencies: [jansson, hwloc, workload_deps, threads],
  install_rpath: '$ORIGIN',
  kwargs: simulated_bench + instrumented_library,
)

lfx_simulate = executable(
  'lfx-simulate',
  '../../toolkit/output.c',
  '../cli/command.c',
  '../cli/registry.c',
  'explanation.c',
  'machine_file.c',
  'main.c',
  'window.c',
  include_directories: [public_include, harness_include],
  dependencies: [machine_deps['timed'], jansson, bench_math],
  link_with: [libbench_simulated, machine_libraries['simulated']],
  gnu_symbol_visibility: 'hidden',
  pie: true,
  install: true,
  install_rpath: tools_rpath / 'lfx',
)
