# A finished batch of this, and its cached answers, are in format-2.db. It is never changed.
name: labels
inputs: {word: string}
nodes:
  cached:
    exec: [sh, -c, 'echo "cached $0" >> ran; echo "$0!"', "${word}"]
    cache: {version: "1"}
  plain:
    exec: [sh, -c, 'echo "plain $0" >> ran; echo "$0?"', "${word}"]
  echoed:
    worker: [sh, -c, 'while read -r line; do echo worker >> ran; echo "$line"; done']
    with: {word: word}
    cache: true
  capital:
    python: format-2-steps.py:capitalise
    with: {word: word}
    cache: true
  posted:
    http: http://labels.invalid/words
    json: {word: word}
    cache: true
outputs: {label: cached + plain + echoed.word + capital + posted.word}
