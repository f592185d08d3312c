# A step in C++. words.cpp says how to build the plugin.
#   cellflow run words.yaml --input words.jsonl --plugin ./words.so
name: words
inputs:
  text: string
nodes:
  longest:
    call: longest_word
    with:
      text: text
    fallback: null
outputs:
  longest: longest
tests:
  - name: a failure becomes null
    input: {text: ""}
    mocks: {longest: {$error: there is no word}}
    expect: {longest: null}
