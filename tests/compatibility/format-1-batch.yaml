# An unfinished batch of this is in format-1.db. It is never changed.
name: labels
inputs: {id: int, word: string}
params: {mark: "!"}
where: word != 'skip'
nodes:
  first:
    exec: [sh, -c, 'echo "first $0" >> ran; echo "$0"', "${word}"]
  second:
    exec: [sh, -c, 'echo "second $0" >> ran; while [ -e "wait-$0" ]; do sleep 0.1; done', "${first}"]
outputs: {id: id, label: first + mark}
