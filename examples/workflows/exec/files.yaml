# Programs over files. No shell is involved, so a path stays one argument whatever is in it.
#   cellflow run files.yaml --input files.jsonl
name: files
inputs:
  path: string
nodes:
  checksum:
    exec: [sha256sum, --, "${path}"]
  sorted:
    exec: [sort, --, "${path}"]
  distinct:
    exec: [uniq]
    stdin: sorted
    parse: lines
outputs:
  path: path
  sha256: checksum.substring(0, 12)
  distinct_lines: size(distinct)
tests:
  - name: it counts the lines that uniq leaves
    input: {path: fruit.txt}
    mocks: {checksum: 0123456789abcdef  fruit.txt, sorted: "fig\nfig\npear", distinct: [fig, pear]}
    expect: {sha256: 0123456789ab, distinct_lines: 2}
