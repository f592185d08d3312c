# Every file under /usr, joined to the Debian package that brought it, and totalled. demo.sh lists the files, makes the
# two tables for this machine, and runs it. The small tables in this folder are for the tests.
name: packages
inputs:
  path: string
  bytes: int
  modified: {type: date, format: "%s"}
tables:
  owners: {file: owners.tsv, key: path, columns: {name: {type: string, column: package}}, many: true, quote: none}
  packages: {file: packages.tsv, key: package, columns: {section: string}, many: true, quote: none}
nodes:
  owner:
    # A package may still list /bin/ls for what is now /usr/bin/ls.
    expr: "owners[?path].or(owners[?path.substring(4)])[0].name.orValue(null)"
  section:
    expr: "packages[?owner][0].section.orValue('(in no package)')"
  kind:
    expr: "regex.extract(path, r'[^/]\\.([A-Za-z]\\w*)[.\\d]*$').orValue('(none)').lower()"
keep: [path]
outputs:
  package: owner
  section: section
  kind: kind
  year: timestamp(modified).getFullYear()
results:
  sections:
    group_by: [section]
    totals:
      packages: count_distinct(owner)
      files: count()
      mib: math.round(double(sum(bytes)) / 1048576.0 * 10.0) / 10.0
      newest: max(timestamp(modified)).strftime('%Y-%m-%d')
    order_by: [-mib]
    limit: 8
  kinds:
    group_by: [kind]
    totals: {files: count(), mean_bytes: int(mean(bytes))}
    order_by: [-files]
    limit: 8
tests:
  - name: a program that its package lists outside /usr
    input: {path: /usr/bin/ls, bytes: 151344, modified: 1663687647}
    expect: {package: coreutils, section: utils, kind: (none), year: 2022}
  - name: a library that no package has
    input: {path: /usr/local/lib/libown.so.1.2, bytes: 1, modified: 0}
    expect: {package: null, section: (in no package), kind: so}
