# The first few scenarios of three cases. test_pool.py has the rest.
foreach name, executions : {'parking': '7000', 'shutdown': '7000', 'groups': '12000'}
  test(
    'explore-pool-' + name,
    lfx_explore,
    args: ['default', '--phase', 'pool', '--case', name, '--executions', executions],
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
