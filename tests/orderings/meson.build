# The library hides its primitives, so the protocols get their own copy of them.
protocols = shared_library(
  'protocols',
  files('eventcount.c', 'hazard.c', 'parker.c', 'permit.c', 'pool.c', 'segmented.c'),
  files('weak_handoff.c', 'weak_ring.c'),
  files(
    '../../queues/segments.c',
    '../../src/sync/eventcount.c',
    '../../src/sync/futex.c',
    '../../src/sync/hazard.c',
    '../../src/sync/parker.c',
    '../../src/sync/permit.c',
    '../../src/sync/sequence.c',
    '../../src/sync/turnstile.c',
  ),
  c_args: library_args + instrument_args,
  link_args: instrument_link_args,
  include_directories: [private_include, '../../queues'],
  link_with: liblfx_explored,
  override_options: ['b_lundef=false', 'b_lto=false', 'b_ndebug=false'],
  build_by_default: false,
)

# The explorer, with the protocols in place of its own cases.
explore_protocols = executable(
  'explore-protocols',
  'cases.c',
  objects: lfx_explore.extract_objects(engine_sources),
  include_directories: public_include,
  dependencies: [machine_dep, jansson],
  link_with: [liblfx_explored, protocols],
  gnu_symbol_visibility: 'hidden',
  pie: true,
  build_by_default: false,
)

weakened_targets = [lfx_explore, explore_protocols]
alias_target('orderings', weakened_targets)

if lfx_python != '' and not meson.is_cross_build()
  test(
    'orderings',
    find_program(lfx_python),
    args: [
      files('../../scripts/weaken'),
      ['--build', meson.project_build_root()],
      ['--executions', '200'],
      ['--share', '6'],
    ],
    depends: weakened_targets,
    suite: 'explore-long',
    timeout: 900,
  )
endif
