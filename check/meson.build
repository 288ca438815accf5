history_judge_sources = files('counterexample.c', 'linearize.c', 'search.c')

lfx_check = executable(
  'lfx-check',
  history_judge_sources,
  files(
    '../toolkit/output.c',
    '../toolkit/text.c',
    'allocator.c',
    'client.c',
    'conclude.c',
    'fixture.c',
    'interrupt.c',
    'ledger.c',
    'main.c',
    'output.c',
    'plan.c',
    'progress.c',
    'record.c',
    'sequential.c',
    'supervise.c',
    'threadstate.c',
    'traffic.c',
  ),
  include_directories: '..',
  c_args: sanitized ? ['-DCHECK_SANITIZED'] : [],
  dependencies: [lfx_dep, jansson, dependency('dl'), cc.find_library('rt')],
  # A plug-in's own functions must not resolve to the checker's.
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_rpath: tools_rpath,
)
