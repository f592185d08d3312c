# A finished batch of this, and its cached answers, are in format-2.db. It is never changed.
name: labels
inputs: {word: string}
nodes:
  cached:
    exec: [sh, -c, 'echo "cached $0" >> ran; echo "$0!"', "${word}"]
    cache: {version: "1"}
  plain:
    exec: [sh, -c, 'echo "plain $0" >> ran; echo "$0?"', "${word}"]
outputs: {label: cached + plain}
