# The large packages of a Debian machine, and the shared libraries that they need. demo.sh runs it.
name: packages
inputs:
  name:
    type: string
    column: package
  kib:
    type: int
    default: 0
  depends: string
params:
  least_mib: 1
where: kib >= least_mib * 1024
nodes:
  needs:
    map:
      clause: depends.split(', ').filter(c, c != '')
    nodes:
      needed:
        expr: clause.split(' ')[0]
    yield: needed
  size_class:
    branch:
      - when: kib >= 50 * 1024
        yield: "'huge'"
      - yield: "'large'"
outputs:
  package: name
  mib: math.round(kib / 102.4) / 10
  class: size_class
  libraries: size(needs.filter(n, n.startsWith('lib')))
