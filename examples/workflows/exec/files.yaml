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
