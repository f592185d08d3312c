# A Python function over batches. It corrects the spelling of towns, and one that it cannot place becomes null.
#   cellflow run towns.yaml --input visits.csv
name: towns
inputs:
  visitor: string
  town: string
nodes:
  corrected:
    python: spelling.py:correct
    with:
      name: town
    batch:
      size: 500
      wait: 50ms
    fallback: null
outputs:
  visitor: visitor
  town: corrected
tests:
  - name: a town that cannot be placed becomes null
    input: {visitor: V4, town: Atlantis}
    mocks: {corrected: {$error: no town is spelled like Atlantis}}
    expect: {visitor: V4, town: null}
