# A step in Python. Its processes start once, and each serves many records.
#   cellflow run reviews.yaml --input reviews.csv
name: reviews
inputs:
  text:
    type: string
    column: Review
  written:
    type: date
    column: Date
nodes:
  mood:
    worker: [python3, "${workflow_dir}/mood.py"]
    with:
      text: text
    concurrency: 2
    timeout: 30s
outputs:
  written: written
  score: mood.score
tests:
  - name: the date is written as ISO 8601
    input: {Review: Lovely, Date: 4 March 2024}
    mocks: {mood: {score: 3}}
    expect: {written: 2024-03-04, score: 3}
