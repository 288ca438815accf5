library_sources += files(
  'deque.c',
  'habits.c',
  'handoff.c',
  'heap.c',
  'lcrq.c',
  'leased.c',
  'linked.c',
  'lprq.c',
  'multiqueue.c',
  'rcu.c',
  'ring.c',
  'scq.c',
  'segmented.c',
  'segments.c',
  'steal.c',
  'table.c',
  'vyukov.c',
  'wcq.c',
  'wcq_slow.c',
)
library_deps += dependency('dl')

ck = dependency('ck', required: get_option('ck'))
if ck.found()
  library_sources += files('ck.c', 'ck_backoff.c')
  library_args += '-DLFX_HAVE_CK'
  # The ring is all in headers, so nothing is linked.
  library_deps += ck.partial_dependency(compile_args: true, includes: true)
endif
