# A durable run of this is in format-1.db. It is never changed.
name: greeting
inputs: {words: list}
nodes:
  each:
    for: {word: words}
    nodes:
      loud: {call: shout, with: {text: word}}
    yield: loud
outputs: {all: "each.join(' ')"}
