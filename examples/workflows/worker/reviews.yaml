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
