# The large packages of a Debian machine, the libraries that they need and the programs that they bring.
# demo.sh runs it.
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
  libraries:
    expr: needs.filter(n, n.startsWith('lib'))
  files:
    exec: [dpkg-query, --listfiles, "${name}"]
    parse: lines
  programs:
    expr: files.filter(f, f.matches('^(/usr)?/s?bin/'))
  kind:
    branch:
      - when: size(programs) > 0
        yield: "'tool'"
      - when: size(libraries) > 0
        yield: "'library'"
      - yield: "'data'"
outputs:
  package: name
  mib: math.round(kib / 102.4) / 10
  kind: kind
  programs: size(programs)
  libraries: size(libraries)
