# Peers that lfx-bench loads only to run them: they are slow to compile, which scripts/test skips in
# any folder of this name, and an OpenMP runtime may pin the process as soon as it is loaded.
peer_adapter_dir = 'lfx/peers'

# Each file is also compiled without its library, into lfx-bench, as the outline that is listed.
peer_adapter_rows = []
foreach file, names : {
  'asio.cpp': ['asio'],
  'openmp.c': ['openmp', 'openmp_llvm'],
  'rayon.c': ['rayon'],
  'taskflow.cpp': ['taskflow'],
}
  peer_files += {'adapters' / file: [not_found, names]}
  foreach name : names
    peer_adapter_rows += 'ROW(@0@)'.format(name)
  endforeach
endforeach

install_subdir('rayon', install_dir: data_dir / 'peers', exclude_directories: 'target', exclude_files: 'Cargo.lock')

if peers.disabled() or get_option('b_sanitize').contains('thread')
  subdir_done()
endif

peer_adapter_args = [
  '-DHAVE_LIBRARY=1',
  '-DNDEBUG',
  '-fno-plt',
  '-ftls-model=initial-exec', # else each use of a thread_local costs a call that a program's does not
]
installed = {'install': true, 'install_dir': get_option('libdir') / peer_adapter_dir}
as_peer_adapter = installed + {
  'name_prefix': '',
  'include_directories': public_include,
  'gnu_symbol_visibility': 'hidden',
}

if cxx.has_header('boost/asio/thread_pool.hpp')
  peer_adapters += shared_module(
    'asio',
    'asio.cpp',
    cpp_args: peer_adapter_args + '-Dasio_executor=lfx_executor_plugin',
    dependencies: threads,
    kwargs: as_peer_adapter,
  )
endif

taskflow_prefix = get_option('taskflow')
taskflow_args = taskflow_prefix == '' ? [] : ['-isystem', taskflow_prefix / 'include']
# Task groups came with version 4.
if cxx.has_header('taskflow/core/task_group.hpp', args: taskflow_args)
  peer_adapters += shared_module(
    'taskflow',
    'taskflow.cpp',
    cpp_args: peer_adapter_args + taskflow_args + '-Dtaskflow_executor=lfx_executor_plugin',
    dependencies: threads,
    override_options: 'cpp_std=c++20',
    kwargs: as_peer_adapter,
  )
elif taskflow_prefix != ''
  error('-Dtaskflow must be an absolute path that has Taskflow 4 in include/taskflow: ' + taskflow_prefix)
endif

# LeakSanitizer 14 crashes on the thread-locals of libomp's threads, which outlive the pool.
openmp = dependency('openmp', language: 'c', required: false)
if openmp.found() and not sanitized
  peer_adapters += shared_module(
    'openmp',
    'openmp.c',
    c_args: peer_adapter_args + '-Dopenmp_executor=lfx_executor_plugin',
    dependencies: [openmp, threads],
    kwargs: as_peer_adapter,
  )
endif

# The rest have compilers of their own, which know nothing of this build's sanitizers or target.
if sanitized or meson.is_cross_build()
  subdir_done()
endif

# gcc's code can run on libomp too, but only through a layer that imitates libgomp.
clang = find_program('clang', required: false)
if clang.found()
  libomp_args = ['-fopenmp=libomp', '-shared', '-fPIC']
  libomp_probe = ['-include', 'omp.h', '-x', 'c', '/dev/null', '-o', meson.current_build_dir() / 'libomp-probe']
  if run_command(clang, libomp_args, libomp_probe, check: false).returncode() == 0
    peer_adapters += custom_target(
      input: 'openmp.c',
      output: 'openmp-llvm.so',
      depfile: 'openmp-llvm.d',
      command: [
        [clang, libomp_args, peer_adapter_args, '-O3', '-std=c11', '-D_GNU_SOURCE', '-fvisibility=hidden'],
        ['-Dopenmp_llvm_executor=lfx_executor_plugin', '-I', meson.project_source_root() / 'include'],
        ['-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
      ],
      kwargs: installed,
    )
  endif
endif

cargo = find_program('cargo', version: '>=1.63', required: false)
if cargo.found() and run_command('sh', '-c', 'ls -d /usr/share/cargo/registry/rayon-1.*', check: false).returncode() == 0
  peer_adapters += custom_target(
    input: ['rayon/Cargo.toml', 'rayon/.cargo/config.toml', 'rayon/build.rs', 'rayon/src/lfx.rs', 'rayon/src/lib.rs', 'rayon/src/programs.rs'],
    output: 'rayon.so',
    command: [find_program('build-rayon.sh'), cargo, meson.current_source_dir() / 'rayon', '@PRIVATE_DIR@', '@OUTPUT@'],
    kwargs: installed,
  )
endif
