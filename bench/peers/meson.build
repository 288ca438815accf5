# ThreadSanitizer cannot see the synchronization in these peers, and a JVM runs under no sanitizer.
peers = get_option('peers')
not_found = dependency('', required: false)
tbb = not_found
glib = not_found
moodycamel = not_found
if not get_option('b_sanitize').contains('thread') and not peers.disabled()
  tbb = dependency('tbb', version: '>=2021', required: peers, include_type: 'system')
  glib = dependency('glib-2.0', required: peers, include_type: 'system')
  if cxx.has_header('concurrentqueue/blockingconcurrentqueue.h', required: peers)
    moodycamel = declare_dependency()
  endif
endif

# The table of peers: each file, its library, and the NAME of each `NAME_executor` that it defines.
# A file is compiled even without its library, with HAVE_LIBRARY 0, so that it can say what it lacks.
peer_files = {
  'lfx.c': [threads, []],
  'lfx_programs.c': [threads, []],
  'mutex.c': [threads, ['mutex']],
  'tbb.cpp': [tbb, ['tbb']],
  'glib.c': [glib, ['glib']],
  'moodycamel.cpp': [moodycamel, ['moodycamel']],
}
subdir('adapters')
subdir('java')
peer_files += {'faa.c': [threads, ['faa']]}

bench_peers = []
peer_rows = []
foreach file, row : peer_files
  have_library = declare_dependency(compile_args: '-DHAVE_LIBRARY=@0@'.format(row[0].found().to_int()))
  # Only the public headers are on its path, as for a plug-in.
  bench_peers += static_library(
    file.underscorify(),
    file,
    dependencies: [lfx_dep, row[0], have_library],
    kwargs: bench_library,
  )
  foreach name : row[1]
    peer_rows += 'ROW(@0@)'.format(name)
  endforeach
endforeach
