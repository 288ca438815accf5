# The first few scenarios of three cases. test_pool.py has the rest.
foreach name : ['parking', 'shutdown', 'groups']
  test(
    'explore-pool-' + name,
    lfx_explore,
    args: ['default', '--phase', 'pool', '--case', name, '--executions', '7000'],
    suite: 'machine',
    timeout: 120,
  )
endforeach

test(
  'explore-judge',
  executable(
    'test_judge',
    'test_judge.c',
    '../../check/explore/judge.c',
    include_directories: public_include,
    dependencies: [machine_dep.partial_dependency(includes: true), cmocka],
    build_by_default: false,
  ),
  suite: 'explore-long',
  timeout: 120,
)
