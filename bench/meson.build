add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')

google_benchmark = dependency('benchmark', version: '>=1.7', include_type: 'system')
zlib = dependency('zlib')
hwloc = dependency('hwloc')
bench_math = cc.find_library('m', required: false)

bench_args = [
  '-fno-plt', # one jump less on the way into any executor
  '-DLFX_BENCH_TLS_MODEL="local-exec"', # tasks reach their thread's checksums in one instruction
]
bench_library = {
  'c_args': bench_args,
  'cpp_args': bench_args,
  'pic': false, # which that model needs
  # Plug-ins see what <lfx/bench.h> declares. Their own names must not resolve to any other of ours.
  'gnu_symbol_visibility': 'hidden',
}

subdir('harness')
subdir('workloads')
subdir('peers')

configure_file(
  output: 'builtins.h',
  configuration: {
    'EACH_WORKLOAD(ROW)': ' '.join(workload_rows),
    'EACH_PEER(ROW)': ' '.join(peer_rows),
    'EACH_PEER_ADAPTER(ROW)': ' '.join(peer_adapter_rows),
    'INSTALLED_PEER_ADAPTERS': '"@0@"'.format(from_bindir['library'] / peer_adapter_dir),
  },
)

bench_versions = []
foreach name, library : {
  'benchmark': google_benchmark,
  'ck': ck,
  'hwloc': hwloc,
  'jansson': jansson,
  'liburcu': dependency('liburcu-bp'),
  'nettle': nettle,
  'zlib': zlib,
}
  if library.found()
    bench_versions += '"@0@":"@1@"'.format(name, library.version())
  endif
endforeach

bench_flags = ['-O' + get_option('optimization')] + get_option('c_args')
if get_option('b_lto')
  bench_flags += '-flto'
endif
foreach flag : library_args
  if not flag.startswith('-DLFX_VERSION')
    bench_flags += flag
  endif
endforeach

bench_config = configuration_data()
bench_config.set10('HAVE_JDK', jdk.found())
bench_config.set_quoted('BUILD_COMPILER', cc.get_id() + ' ' + cc.version())
bench_config.set_quoted('BUILD_FLAGS', ' '.join(bench_flags))
bench_config.set_quoted('BUILD_TYPE', get_option('buildtype'))
bench_config.set_quoted('BUILD_SANITIZER', get_option('b_sanitize'))
bench_config.set_quoted('BUILD_LIBRARIES', '{' + ','.join(bench_versions) + '}')
configure_file(output: 'bench_config.h', configuration: bench_config)

bench_revision = custom_target(
  output: 'revision.h',
  command: [find_program('cli/revision.sh'), meson.project_source_root(), '@OUTPUT@'],
  build_always_stale: true,
)

executable(
  'lfx-measure',
  files('../toolkit/output.c', 'probe/costs.c', 'probe/latency.c', 'probe/measure.c'),
  include_directories: [harness_include, '../src'],
  dependencies: [lfx_dep.partial_dependency(includes: true), dependency('threads'), hwloc, jansson],
  install: true,
)

lfx_bench = executable(
  'lfx-bench',
  files(
    '../toolkit/output.c',
    'cli/benchmark_flags.c',
    'cli/build_info.c',
    'cli/catalog.c',
    'cli/command.c',
    'cli/kinds_table.c',
    'cli/main.c',
    'cli/registry.c',
    'cli/session.c',
  'cli/split_text.c',
    'cli/shim.cpp',
    'probe/probe.c',
  ),
  bench_revision,
  c_args: '-DLOADS_PEER_ADAPTERS',
  dependencies: [harness_dep, google_benchmark, jdk.partial_dependency(compile_args: true)],
  link_with: [bench_workloads, bench_peers],
  link_depends: bench_jar,
  gnu_symbol_visibility: 'hidden',
  export_dynamic: true,
  install_rpath: tools_rpath,
  install: true,
)
